-- The tables of release 0.1.0. A new database runs this file and then each later one.

-- Single values, as JSON. Keys that begin with "secret." never leave this board.
CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL);

-- The clock can step backwards, so `seq` gives the order and times are only shown.
CREATE TABLE slides (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    code TEXT NOT NULL COLLATE NOCASE,
    -- How often the code was corrected.
    code_revision INTEGER NOT NULL DEFAULT 0,
    site TEXT NOT NULL,
    device TEXT NOT NULL,
    preparation TEXT NOT NULL,
    bundle TEXT NOT NULL,
    -- How many of the site's own slides the bundle's slide rule was fitted on.
    site_reviewed_slides INTEGER NOT NULL,
    calibration TEXT NOT NULL,
    started_at TEXT NOT NULL,
    clock_trusted INTEGER NOT NULL,
    boot_id TEXT NOT NULL,
    -- NULL while the slide is on the stage.
    outcome TEXT CHECK (outcome IN ('review', 'no_suspicious_cells', 'inadequate')),
    finished_at TEXT,
    priority TEXT CHECK (priority IN ('high', 'low')),
    reasons TEXT NOT NULL DEFAULT '[]',
    squamous_cells INTEGER NOT NULL DEFAULT 0,
    area_mm2 REAL NOT NULL DEFAULT 0,
    synthetic INTEGER NOT NULL DEFAULT 0,
    -- The SHA-256 of result.bin, by which a review names the result that it saw.
    result_sha256 TEXT,
    exported INTEGER NOT NULL DEFAULT 0,
    acknowledged INTEGER NOT NULL DEFAULT 0,
    -- The files were deleted to make room. The row stays.
    purged INTEGER NOT NULL DEFAULT 0,
    CHECK (acknowledged OR NOT purged)
);
CREATE INDEX slides_by_code ON slides (code);
CREATE INDEX slides_by_outcome ON slides (outcome, priority);
CREATE INDEX slides_to_export ON slides (seq) WHERE outcome IS NOT NULL AND NOT acknowledged;
CREATE INDEX slides_to_purge ON slides (seq) WHERE acknowledged AND NOT purged;
CREATE UNIQUE INDEX one_open_slide ON slides ((1)) WHERE outcome IS NULL;

-- The open slide so far: its calibration, then the records of `Sweep`.
CREATE TABLE views (
    number INTEGER PRIMARY KEY,
    slide INTEGER NOT NULL REFERENCES slides,
    content BLOB NOT NULL
);

CREATE TABLE sticks (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    token_sha256 TEXT NOT NULL UNIQUE,
    enrolled_at TEXT NOT NULL,
    revoked INTEGER NOT NULL DEFAULT 0
);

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
