-- From 0 to 1, for the order of review. NULL while the slide is on the stage.
ALTER TABLE slides ADD COLUMN risk REAL;
UPDATE slides SET risk = assumed_risk(outcome, priority) WHERE outcome IS NOT NULL;
-- A reviewer has seen it and left it open. It is kept and exported, whatever receipt it has.
ALTER TABLE slides ADD COLUMN wanted INTEGER NOT NULL DEFAULT 0;
CREATE INDEX slides_wanted ON slides (seq) WHERE wanted;
CREATE INDEX slides_not_copied ON slides (code) WHERE outcome IS NOT NULL AND NOT exported;
-- A stick may still have the code from before a correction.
UPDATE slides SET exported = acknowledged WHERE code_revision OR acknowledged;
-- Enrolled before a restore, and perhaps revoked after the backup was made.
ALTER TABLE sticks ADD COLUMN in_doubt INTEGER NOT NULL DEFAULT 0;

-- See `history.Event`.
CREATE TABLE history (
    event TEXT NOT NULL,
    id TEXT AS (json_extract(event, '$.id')) STORED UNIQUE,
    number INTEGER AS (json_extract(event, '$.number')) STORED,
    code TEXT AS (json_extract(event, '$.code')) STORED COLLATE NOCASE,
    slide TEXT AS (json_extract(event, '$.slides[0]')) STORED
);
CREATE INDEX history_by_number ON history (number);
CREATE INDEX history_by_code ON history (code);
CREATE INDEX history_by_slide ON history (slide);
CREATE TRIGGER history_is_not_changed BEFORE UPDATE ON history
BEGIN SELECT raise(ABORT, 'the history is only added to'); END;
CREATE TRIGGER history_is_not_deleted BEFORE DELETE ON history
BEGIN SELECT raise(ABORT, 'the history is only added to'); END;

-- What release 0.1.0 kept in three tables becomes events. Their ids follow from their content, so
-- that a device and its old backup agree on them.
INSERT INTO history (event)
WITH said AS (
    SELECT reviews.*, json_extract(review, '$.finding') AS finding,
        json_extract(review, '$.reviewed_at') AS at,
        rank() OVER (
            PARTITION BY slide, lower(json_extract(review, '$.reviewer'))
            ORDER BY julianday(json_extract(review, '$.reviewed_at')) DESC
        ) = 1 AS is_last_word
    FROM reviews
), earlier AS (
    SELECT 'code-' || number || '-' || slide AS id, 'code' AS kind, old_code AS code,
        new_code AS value, json_array(slide) AS slides, '[]' AS grounds, corrected_at AS at,
        corrected_by AS who, 1 AS part, number AS place
    FROM code_corrections
    UNION ALL
    SELECT identity, 'reviewed', code, '', (
        SELECT json_group_array(uuid) FROM (
            SELECT slide AS uuid UNION ALL
            SELECT uuid FROM slides AS other WHERE other.code = slides.code
                AND other.uuid != slide AND julianday(other.started_at) <= julianday(at)
        )
    ), '[]', at, '', 2, number
    FROM said JOIN slides ON uuid = slide
    UNION ALL
    SELECT 'informed-' || uuid, 'informed', code, step, json_array(uuid), (
        SELECT json_group_array(iif(told.step = 'recall', other.uuid || '=' || finding, other.uuid))
        FROM slides AS other JOIN worklist AS done ON done.slide_seq = other.seq
        LEFT JOIN reviews ON reviews.slide = other.uuid
        LEFT JOIN said ON said.number = reviews.number AND is_last_word
        WHERE other.code = slides.code AND (told.step != 'recall' OR finding IS NOT NULL)
            AND (done.informed_at IS NOT NULL OR done.step = 'other-scan')
    ), informed_at, '', 3, julianday(informed_at)
    FROM worklist AS told JOIN slides ON seq = slide_seq WHERE informed_at IS NOT NULL
)
SELECT json_object(
    'id', id, 'number', row_number() OVER (ORDER BY part, place), 'kind', kind, 'code', code,
    'value', value, 'slides', json(slides), 'grounds', json(grounds), 'at', at, 'by', who
) FROM earlier;
DROP TABLE code_corrections;
DROP TABLE worklist;

-- A row for each case, to sort and search by. All of it follows from slides, reviews and history.
CREATE TABLE worklist (
    code TEXT PRIMARY KEY COLLATE NOCASE,
    step TEXT NOT NULL,
    due_at TEXT NOT NULL,
    -- Something must be done now.
    is_open INTEGER NOT NULL,
    informed INTEGER NOT NULL,
    overturned INTEGER NOT NULL,
    awaits_review INTEGER NOT NULL,
    risk REAL NOT NULL,
    seq INTEGER NOT NULL,
    -- Every code that its slides have had, a line each.
    known_as TEXT NOT NULL
);

-- The codes whose row must be derived anew. Triggers fill it, so that no change can be forgotten.
CREATE TABLE stale (code TEXT NOT NULL COLLATE NOCASE);
CREATE INDEX stale_by_code ON stale (code);
INSERT INTO stale SELECT DISTINCT code FROM slides;
CREATE TRIGGER slide_was_added AFTER INSERT ON slides WHEN new.outcome IS NOT NULL
BEGIN INSERT INTO stale VALUES (new.code); END;
CREATE TRIGGER slide_was_changed AFTER UPDATE OF code, outcome ON slides
BEGIN INSERT INTO stale VALUES (old.code), (new.code); END;
CREATE TRIGGER review_was_added AFTER INSERT ON reviews
BEGIN INSERT INTO stale SELECT code FROM slides WHERE uuid = new.slide; END;
CREATE TRIGGER event_was_added AFTER INSERT ON history
BEGIN INSERT INTO stale SELECT new.code UNION SELECT code FROM slides WHERE uuid = new.slide; END;
