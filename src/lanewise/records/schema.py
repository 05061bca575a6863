"""The store's tables, as the steps that build them.

A store's version is the number of steps that it has taken. A step that has been released is never
edited: a change is one more step, which keeps every earlier record whole.
"""

APPLICATION_ID = int.from_bytes(b"Lane")

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        # What a list shows stands alone, so that listing reads few pages. AUTOINCREMENT keeps an
        # id that someone has written down from ever naming another run.
        """CREATE TABLE runs (
            id      INTEGER PRIMARY KEY AUTOINCREMENT,
            created TEXT NOT NULL,  -- UTC, ISO 8601
            kind    TEXT NOT NULL,
            subject TEXT NOT NULL,
            device  TEXT,
            product TEXT,
            outcome TEXT
        )""",
        """CREATE TABLE details (
            run      INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
            sources  TEXT NOT NULL,  -- JSON: {file: SHA-256}
            versions TEXT NOT NULL,  -- JSON: {software: version}
            method   TEXT NOT NULL,  -- JSON object
            notes    TEXT NOT NULL,  -- JSON list of sentences
            document TEXT            -- JSON: what the verb's --json wrote
        )""",
        """CREATE TABLE measurements (
            run        INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            position   INTEGER NOT NULL,
            name       TEXT NOT NULL,
            case_name  TEXT NOT NULL,
            scope      TEXT NOT NULL,
            time_us    REAL,           -- the median
            time_is    TEXT,           -- measured, predicted, or NULL if nothing says which
            launches   INTEGER,
            correct    INTEGER,
            details    TEXT NOT NULL,  -- JSON object
            rounds     TEXT NOT NULL,  -- JSON list: how many of the samples each process gave
            samples_us BLOB NOT NULL,  -- little-endian doubles, in the order taken
            PRIMARY KEY (run, position)
        )""",
    ),
    (
        # A long run is written as it goes, one entry a transaction, and no entry ever changes.
        """CREATE TABLE entries (
            run      INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            position INTEGER NOT NULL,  -- from 0, with no gaps
            kind     TEXT NOT NULL,
            created  TEXT NOT NULL,     -- UTC, ISO 8601
            digest   TEXT NOT NULL,     -- SHA-256 of the digest before, and of this entry
            body     TEXT NOT NULL,     -- JSON object
            PRIMARY KEY (run, position)
        )""",
    ),
)
