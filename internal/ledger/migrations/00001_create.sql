-- The same text serves SQLite and PostgreSQL. Times are Unix milliseconds, and structures are JSON.

-- +goose Up
CREATE TABLE operations (
    id          TEXT PRIMARY KEY,
    run         TEXT NOT NULL,
    workflow    TEXT NOT NULL,
    kind        TEXT NOT NULL,
    target      TEXT NOT NULL,
    requester   TEXT NOT NULL,
    request     TEXT,
    started_at  BIGINT NOT NULL,
    phase       TEXT NOT NULL,
    epoch       BIGINT NOT NULL,
    snapshot    TEXT,
    source      TEXT,
    admission   TEXT,
    job_uid     TEXT NOT NULL,
    pod_uid     TEXT NOT NULL,
    ending      TEXT,
    termination TEXT,
    report      TEXT,
    attention   TEXT,
    resolution  TEXT,
    outcome     TEXT NOT NULL,
    status      TEXT
);
CREATE INDEX operations_by_start ON operations (started_at, id);
CREATE INDEX operations_by_target ON operations (target, started_at);
CREATE INDEX operations_by_phase ON operations (phase);

CREATE TABLE owners (
    name      TEXT PRIMARY KEY,
    operation TEXT NOT NULL,
    epoch     BIGINT NOT NULL
);
CREATE INDEX owners_by_operation ON owners (operation);

CREATE TABLE records (
    collection TEXT NOT NULL,
    name       TEXT NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (collection, name)
);
