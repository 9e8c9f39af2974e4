-- From 0 to 1, for the order of review. NULL while the slide is on the stage.
ALTER TABLE slides ADD COLUMN risk REAL;
UPDATE slides SET risk = assumed_risk(outcome, priority) WHERE outcome IS NOT NULL;
