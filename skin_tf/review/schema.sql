-- Version 1 of review.sqlite. A change needs a new version, a migration and a new frozen fixture.
-- Columns marked JSON name labels by position, and count offsets in code points of the case's text.
BEGIN;

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);  -- The values are JSON.

CREATE TABLE cases (
  number INTEGER PRIMARY KEY,
  fingerprint BLOB NOT NULL UNIQUE,  -- Finds the case again when the input is read again.
  id TEXT NOT NULL,                  -- JSON.
  name TEXT,                         -- The id as text, if it is more than a row number.
  lot INTEGER NOT NULL,              -- Gives a random order.
  held_out INTEGER NOT NULL,
  in_input INTEGER NOT NULL DEFAULT 1,
  superseded INTEGER NOT NULL DEFAULT 0,  -- The input now has another text under this name.
  decision INTEGER REFERENCES decisions   -- The one that stands.
);
CREATE INDEX open_cases ON cases (held_out, lot) WHERE in_input AND decision IS NULL;
CREATE INDEX decided_cases ON cases (decision) WHERE decision IS NOT NULL;

CREATE TABLE contents (
  case_number INTEGER PRIMARY KEY REFERENCES cases,
  notes TEXT NOT NULL,    -- JSON: [[id, date, start, end]].
  columns TEXT NOT NULL,  -- JSON.
  group_name TEXT,
  text BLOB NOT NULL      -- UTF-8, which may hold lone surrogates.
);

-- A row is never removed, and only `undone` ever changes.
CREATE TABLE decisions (
  number INTEGER PRIMARY KEY,
  case_number INTEGER NOT NULL REFERENCES cases,
  labels TEXT NOT NULL,     -- JSON; null for a skip.
  marks TEXT NOT NULL,      -- JSON: [[start, end, label or null]].
  comment TEXT NOT NULL,
  reviewer TEXT NOT NULL,
  suggested TEXT NOT NULL,  -- JSON; null if no suggestion was shown.
  rechecked INTEGER NOT NULL,
  offered INTEGER NOT NULL,
  time TEXT NOT NULL,
  undone TEXT               -- When.
);
CREATE INDEX decisions_by_case ON decisions (case_number);

-- What each model on the learning curve said of the held-out cases.
CREATE TABLE answers (
  source TEXT NOT NULL,  -- 'run' or 'review'.
  trained_on INTEGER NOT NULL,
  case_number INTEGER NOT NULL REFERENCES cases,
  labels TEXT NOT NULL,  -- JSON.
  PRIMARY KEY (source, trained_on, case_number)
);

PRAGMA user_version = 1;
COMMIT;
