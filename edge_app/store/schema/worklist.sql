-- Reviews stand beside the machine's result and are never changed or deleted.
CREATE TABLE reviews (
    number INTEGER PRIMARY KEY,
    identity TEXT NOT NULL UNIQUE,
    slide TEXT NOT NULL REFERENCES slides (uuid),
    review TEXT NOT NULL
);
CREATE INDEX reviews_by_slide ON reviews (slide);

-- What is to be done next for each finished slide. All but `informed_at` follows from the rest.
CREATE TABLE worklist (
    slide_seq INTEGER PRIMARY KEY REFERENCES slides (seq),
    step TEXT NOT NULL,
    overturned INTEGER NOT NULL,
    due_at TEXT NOT NULL,
    informed_at TEXT,
    -- For searching: every code that the slide has had, a line each.
    known_as TEXT NOT NULL
);

CREATE TABLE code_corrections (
    number INTEGER PRIMARY KEY,
    slide TEXT NOT NULL REFERENCES slides (uuid),
    old_code TEXT NOT NULL,
    new_code TEXT NOT NULL,
    corrected_by TEXT NOT NULL,
    corrected_at TEXT NOT NULL
);
CREATE INDEX code_corrections_by_slide ON code_corrections (slide);
