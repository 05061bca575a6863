-- A store as the first release wrote it. Every later release must open it whole: never edit it.
PRAGMA application_id = 1281453669;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE details (
            run      INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
            sources  TEXT NOT NULL,  -- JSON: {file: SHA-256}
            versions TEXT NOT NULL,  -- JSON: {software: version}
            method   TEXT NOT NULL,  -- JSON object
            notes    TEXT NOT NULL,  -- JSON list of sentences
            document TEXT            -- JSON: what the verb's --json wrote
        );
INSERT INTO "details" VALUES(1,'{"sum.hip":"abababababababababababababababababababababababababababababababab"}','{"torch":"2.13.0","triton":null}','{"cache":"cold","warmup":10}','["A note."]','{"format":1}');
CREATE TABLE measurements (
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
        );
INSERT INTO "measurements" VALUES(1,0,'tree','float32 [1024]','device',2.5,'measured',3,1,'{"gbs":1.6}','[1,2]',X'000000000000004000000000000004400000000000001040');
INSERT INTO "measurements" VALUES(1,1,'wrong','','device',NULL,NULL,NULL,0,'{}','[]',X'');
CREATE TABLE runs (
            id      INTEGER PRIMARY KEY AUTOINCREMENT,
            created TEXT NOT NULL,  -- UTC, ISO 8601
            kind    TEXT NOT NULL,
            subject TEXT NOT NULL,
            device  TEXT,
            product TEXT,
            outcome TEXT
        );
INSERT INTO "runs" VALUES(1,'2026-01-02T03:04:05Z','bench','sum','gpu:0','Radeon™','all correct');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',1);
COMMIT;
