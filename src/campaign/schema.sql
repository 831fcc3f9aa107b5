-- Formats 1 to 4. docs/saves.md describes it. Opening a save compares the text of these statements with its own.

-- One row. `head` is the last step of the story as it stands, and `tip` is where redoing leads.
CREATE TABLE campaign (
    premise TEXT NOT NULL,
    seed INTEGER NOT NULL,
    head INTEGER REFERENCES steps (id),
    tip INTEGER REFERENCES steps (id)
) STRICT;

-- Rows are only ever added.
CREATE TABLE steps (
    id INTEGER PRIMARY KEY,
    parent INTEGER REFERENCES steps (id) CHECK (parent < id),
    is_turn INTEGER NOT NULL,
    replaces INTEGER REFERENCES steps (id) CHECK (replaces < id),
    body TEXT NOT NULL
) STRICT;

-- The tree's shape, without reading the bodies.
CREATE INDEX shape ON steps (parent, is_turn, replaces);

CREATE TABLE media (
    step INTEGER NOT NULL REFERENCES steps (id),
    kind TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (step, kind)
) STRICT;

CREATE TABLE bookmarks (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    step INTEGER NOT NULL REFERENCES steps (id)
) STRICT;
