-- Version 2 of review.sqlite. A change needs a new version, a migration and a new frozen fixture.
-- Columns marked JSON name fields and labels by their ids in the setting `codebook`, and count offsets in
-- code points of a version's text. Everything here must work in SQLite 3.26.

-- The values are JSON.
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE cases (
  number INTEGER PRIMARY KEY,
  id TEXT NOT NULL,           -- JSON.
  name TEXT,                  -- Finds the case in a later input. NULL if the id is only a row number.
  version INTEGER NOT NULL,   -- The latest.
  lot INTEGER NOT NULL,       -- Gives a random order.
  family INTEGER NOT NULL,    -- Is shared by copies, near-copies and the cases of a group.
  held_out INTEGER,           -- Is set when the case first comes in, and never changed.
  in_input INTEGER NOT NULL DEFAULT 1
);
CREATE INDEX cases_by_lot ON cases (held_out, lot, version) WHERE in_input;

-- The texts that a case has had.
CREATE TABLE versions (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  case_number INTEGER REFERENCES cases,
  digest BLOB NOT NULL,   -- The text's SHA-256.
  notes TEXT NOT NULL,    -- JSON: [[id, date, start, end]].
  columns TEXT NOT NULL,  -- JSON.
  group_name TEXT,
  text BLOB NOT NULL      -- UTF-8, which may hold lone surrogates.
);
CREATE INDEX versions_by_case ON versions (case_number);

-- One saving of a case. A row is never removed, and only `undone` ever changes.
CREATE TABLE decisions (
  number INTEGER PRIMARY KEY,
  case_number INTEGER NOT NULL REFERENCES cases,
  version INTEGER NOT NULL REFERENCES versions,
  reviewer TEXT NOT NULL,
  comment TEXT NOT NULL,
  chosen_by TEXT NOT NULL,  -- 'random', 'model', or 'file' for a form's cells that the input had.
  time TEXT NOT NULL,
  undone TEXT               -- When.
);
CREATE INDEX decisions_by_case ON decisions (case_number);
CREATE INDEX decisions_by_version ON decisions (version) WHERE undone IS NULL;

-- What a decision says of each field that the reviewer looked at. Any other field has no row.
-- A value is JSON: a list of labels, a number, a date such as "2019-04-02", "not stated" or "blank".
CREATE TABLE cells (
  decision INTEGER NOT NULL REFERENCES decisions,
  field INTEGER NOT NULL,
  value TEXT,             -- NULL if the reviewer skipped it.
  marks TEXT NOT NULL,    -- JSON: [[start, end, label or null]].
  suggested TEXT,         -- A value, or for a form [value, evidence]. NULL if none was shown.
  offered TEXT NOT NULL,  -- JSON: the labels that there were to choose from.
  rechecked INTEGER NOT NULL,
  PRIMARY KEY (decision, field)
);

-- Work that is not saved yet. Opening a case makes a row, so that the reviewer comes back to it.
CREATE TABLE drafts (
  reviewer TEXT NOT NULL,
  case_number INTEGER NOT NULL REFERENCES cases,
  version INTEGER NOT NULL REFERENCES versions,
  draft TEXT,  -- JSON: {"comment": ..., "cells": {field: {"value": ..., "marks": ...}}}. NULL if untouched.
  time TEXT NOT NULL,
  PRIMARY KEY (reviewer, case_number)
);

-- Edits to the labels that are not saved yet, as JSON.
CREATE TABLE codebook_drafts (reviewer TEXT PRIMARY KEY, draft TEXT NOT NULL);

-- What each model on the learning curve said of the held-out cases.
CREATE TABLE answers (
  source TEXT NOT NULL,  -- 'run' or 'review'.
  trained_on INTEGER NOT NULL,
  version INTEGER NOT NULL REFERENCES versions,
  field INTEGER NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (source, trained_on, version, field)
);
