-- A dump of a ledger of format 1, which SQLite and PostgreSQL both read.
INSERT INTO goose_db_version (version_id, is_applied) VALUES (0, true), (1, true);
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
INSERT INTO operations VALUES('finished','01a2ac54-84bd-7e9d-a102-ef936a99bbd3','RegistryGC','registry','demo','','{"target":"demo","retention":[{"keepLast":1}]}',1798187549901,'finished',1798187550051,'{"namespace":"e2e-xloj2hfp","subject":{"kind":"Deployment","namespace":"e2e-xloj2hfp","name":"registry","uid":"7fc8d091-925f-4839-8ff5-592026153d88","apiVersion":"apps/v1"},"locks":["target demo","claim e2e-xloj2hfp/registry"],"timeouts":{"drain":"2m","start":"5m","proof":"2m"},"spec":{"config":{"namespace":"e2e-xloj2hfp","deployment":"registry","hosts":["10.96.0.189:5000"]},"image":"localhost/held:846939b795ef4d38","store":{"claim":"registry","dir":"/"},"mode":"online","node":"node-1"}}','{"storage":[{"name":"claim","value":"registry (UID 1be313cd-2142-48cb-ba13-2664f22b5351)"},{"name":"volume","value":"e2e-xloj2hfp-registry-2512968542 (UID 707c25ad-c107-4ff7-80f1-050eb27752e9)"},{"name":"rootdirectory on the volume","value":"/"}],"executor":[{"name":"Deployment","value":"registry (UID 7fc8d091-925f-4839-8ff5-592026153d88)"},{"name":"node","value":"node-1 (UID 59954c7e-dd1f-4658-a21a-96a033776102)"}]}','{"epoch":0,"mode":"open"}','2c552c71-0544-4f75-8141-07a2bad12a7c','7cbf3128-be65-4892-8d50-f41464ab770d',NULL,'{"ran":true,"exitCode":0,"reason":"Completed","message":"{\"drydock\":1,\"lines\":2,\"sha256\":\"b66a02016fa7b1889dc165871e642c5916551b63f6c60220d93288747986134b\",\"freeBytesBefore\":76239446016,\"freeBytesAfter\":76239568896,\"summary\":{\"dryRun\":false,\"removed\":{\"tags\":1,\"manifests\":1,\"blobs\":4,\"uploads\":0,\"repositories\":0,\"bytes\":34728},\"warnings\":[]}}"}','{"dryRun":false,"removed":{"tags":1,"manifests":1,"blobs":4,"uploads":0,"repositories":0,"bytes":34728},"repositories":[{"name":"app","tags":1,"manifests":1,"bytes":34728,"keptBytes":34732}],"kept":[{"reason":"retention","tags":1,"manifests":1,"blobs":4,"uploads":0,"bytes":34732}],"consulted":["testbed"],"warnings":[]}',NULL,NULL,'succeeded','{"id":"finished","operation":"RegistryGC","target":"demo","step":"done","steps":[{"step":"start","startedAt":"2026-12-25T08:32:29.901370691Z"},{"step":"drain","startedAt":"2026-12-25T08:32:30.063752145Z"},{"step":"submit","startedAt":"2026-12-25T08:32:30.205593085Z"},{"step":"verify","startedAt":"2026-12-25T08:32:30.341950195Z"},{"step":"grant","startedAt":"2026-12-25T08:32:30.444322584Z"},{"step":"await","startedAt":"2026-12-25T08:32:30.600620737Z"},{"step":"restore","startedAt":"2026-12-25T08:32:32.391090006Z"}],"executor":"succeeded","outcome":"succeeded","freeBytesBefore":76239446016,"freeBytesAfter":76239568896,"startedAt":"2026-12-25T08:32:29.901Z","finishedAt":"2026-12-25T08:32:32.561216815Z"}');
INSERT INTO operations VALUES('running','01a2ac54-8fd4-7288-b0a0-390ac253fba9','RegistryGC','registry','demo','platform','{"target":"demo"}',1798187552731,'active',1798187552810,'{"namespace":"e2e-xloj2hfp","subject":{"kind":"Deployment","namespace":"e2e-xloj2hfp","name":"registry","uid":"7fc8d091-925f-4839-8ff5-592026153d88","apiVersion":"apps/v1"},"locks":["target demo","claim e2e-xloj2hfp/registry"],"timeouts":{"drain":"2m","start":"5m","proof":"2m"},"spec":{"config":{"namespace":"e2e-xloj2hfp","deployment":"registry","hosts":["10.96.0.189:5000"]},"image":"localhost/held:846939b795ef4d38","store":{"claim":"registry","dir":"/"},"mode":"online","node":"node-1"}}','{"storage":[{"name":"claim","value":"registry (UID 1be313cd-2142-48cb-ba13-2664f22b5351)"},{"name":"volume","value":"e2e-xloj2hfp-registry-2512968542 (UID 707c25ad-c107-4ff7-80f1-050eb27752e9)"},{"name":"rootdirectory on the volume","value":"/"}],"executor":[{"name":"Deployment","value":"registry (UID 7fc8d091-925f-4839-8ff5-592026153d88)"},{"name":"node","value":"node-1 (UID 59954c7e-dd1f-4658-a21a-96a033776102)"}]}','{"epoch":1798187550052,"mode":"open"}','b93f3be9-3d0a-4d4f-b0a5-cc1a4b4c5bf5','49b1621f-041f-46d9-a517-8235839e61d6',NULL,NULL,'{"dryRun":false,"removed":{"tags":0,"manifests":0,"blobs":0,"uploads":0,"repositories":0,"bytes":0},"warnings":[]}',NULL,NULL,'',NULL);
CREATE TABLE owners (
    name      TEXT PRIMARY KEY,
    operation TEXT NOT NULL,
    epoch     BIGINT NOT NULL
);
INSERT INTO owners VALUES('claim e2e-xloj2hfp/registry','running',1798187552810);
INSERT INTO owners VALUES('target demo','running',1798187552810);
CREATE TABLE records (
    collection TEXT NOT NULL,
    name       TEXT NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (collection, name)
);
INSERT INTO records VALUES('items/finished','000000000','{"repository":"app","tag":"old","digest":"sha256:aa0a15014c3385d8d63a7950da4f1c315da5afb0510fa7f6efb0e2913be33f44"}');
CREATE INDEX operations_by_start ON operations (started_at, id);
CREATE INDEX operations_by_target ON operations (target, started_at);
CREATE INDEX operations_by_phase ON operations (phase);
CREATE INDEX owners_by_operation ON owners (operation);
