PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE answers (
    id TEXT NOT NULL, place INTEGER NOT NULL, labeler TEXT, label TEXT, at REAL NOT NULL, source TEXT NOT NULL DEFAULT 'person', confidence REAL, is_taught INTEGER NOT NULL DEFAULT 0, is_sampled INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (id, place)
) WITHOUT ROWID;
INSERT INTO "answers" VALUES('assumed',0,'outcome_default','"low"',1.79909067938008499151e+09,'outcome',NULL,1,1);
INSERT INTO "answers" VALUES('k0',0,NULL,'"high"',1.79909068031199693678e+09,'outcome',NULL,1,0);
INSERT INTO "answers" VALUES('m0',0,'llm:small','"high"',1.79909068031199693678e+09,'machine',0.9,1,0);
INSERT INTO "answers" VALUES('nobody',0,NULL,'"low"',1.79909068031199693678e+09,'person',NULL,0,0);
INSERT INTO "answers" VALUES('overruled',0,'outcome_default','"low"',1.79909067938008499151e+09,'outcome',NULL,1,1);
INSERT INTO "answers" VALUES('overruled',1,'ann','"high"',1.79909067941694092752e+09,'person',NULL,0,1);
INSERT INTO "answers" VALUES('q0',0,'ann','"low"',1.79909068031199693678e+09,'person',NULL,0,0);
INSERT INTO "answers" VALUES('t0',0,NULL,'"low"',1.79909068031199693678e+09,'person',NULL,1,0);
INSERT INTO "answers" VALUES('t0~b2f4244906beacf3',0,NULL,'"high"',1.79909068031199693678e+09,'person',NULL,1,0);
CREATE TABLE candidates (id TEXT, example TEXT NOT NULL, seen_at REAL NOT NULL);
CREATE TABLE embeddings (id TEXT PRIMARY KEY, text_key BLOB NOT NULL, vector BLOB NOT NULL);
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "facts" VALUES('queries_offset','3');
INSERT INTO "facts" VALUES('needs_scrub','false');
INSERT INTO "facts" VALUES('identity','["embedded:d80d37d54581cbe1","queries","labels"]');
INSERT INTO "facts" VALUES('replica','"e707a19d28f7"');
INSERT INTO "facts" VALUES('classes','{"task":"classification","classes":["low","high"],"class_aliases":{},"max_classes":1000}');
INSERT INTO "facts" VALUES('fields','{"id_field":"id","include_fields":[],"exclude_fields":[],"show_fields":[]}');
INSERT INTO "facts" VALUES('learner','{"class_descriptions":{},"strategy":null,"density":null,"kappa":2.0,"id_field":"id","label_field":"label","include_fields":[],"exclude_fields":[],"show_fields":[],"prior_field":null,"field_types":{},"text_encoder":null,"text_prefix":null,"field_encoders":{},"task":"classification","classes":["low","high"],"class_aliases":{},"max_classes":1000,"class_of_interest":null,"costs":{},"model":"gp","pinned_model":null,"model_params":{},"budget":"0%","threshold":"quantile","fixed_threshold":0.1,"audit_share":0.1,"max_open_queries":5000,"query_ttl":6048000000.0,"seed":0}');
INSERT INTO "facts" VALUES('rules','{"examples_topic":"streamal.examples","former_examples_topic":null,"task":"classification","classes":["low","high"],"class_aliases":{},"max_classes":1000,"id_field":"id","include_fields":[],"exclude_fields":[],"show_fields":[],"keep_examples":6048000000.0}');
INSERT INTO "facts" VALUES('labels_offset','17');
INSERT INTO "facts" VALUES('examples','6');
INSERT INTO "facts" VALUES('spend','{"asked":0,"earned":0.0}');
CREATE TABLE forgotten (id TEXT PRIMARY KEY, at REAL NOT NULL, offset INTEGER NOT NULL);
INSERT INTO "forgotten" VALUES('gone',1.79909068034369015688e+09,15);
CREATE TABLE forgotten_contents (id TEXT, content_key TEXT, PRIMARY KEY (id, content_key));
INSERT INTO "forgotten_contents" VALUES('gone','73e5b289d26672ef');
CREATE TABLE "history" (
    offset INTEGER PRIMARY KEY, id TEXT, label TEXT, labeler TEXT, at REAL, taught_as TEXT,
    cause TEXT, error TEXT
, source TEXT NOT NULL DEFAULT 'person', confidence REAL, is_taught INTEGER NOT NULL DEFAULT 0, is_sampled INTEGER NOT NULL DEFAULT 0, is_retracted INTEGER NOT NULL DEFAULT 0, sent_to TEXT);
INSERT INTO "history" VALUES(1,'assumed','"low"','outcome_default',1.79909067938008499151e+09,'assumed',NULL,NULL,'outcome',NULL,1,1,0,NULL);
INSERT INTO "history" VALUES(2,'overruled','"low"','outcome_default',1.79909067938008499151e+09,'overruled',NULL,NULL,'outcome',NULL,1,1,0,NULL);
INSERT INTO "history" VALUES(3,'overruled','"high"','ann',1.79909067941694092752e+09,NULL,NULL,NULL,'person',NULL,0,0,0,NULL);
INSERT INTO "history" VALUES(5,'q0','"low"','ann',1.79909068031199693678e+09,NULL,NULL,NULL,'person',NULL,0,0,0,NULL);
INSERT INTO "history" VALUES(6,'q1','"high"','mal',1.79909068031199693678e+09,NULL,NULL,NULL,'person',NULL,0,0,1,NULL);
INSERT INTO "history" VALUES(7,'k0','"high"',NULL,1.79909068031199693678e+09,'k0',NULL,NULL,'outcome',NULL,1,0,0,NULL);
INSERT INTO "history" VALUES(8,'nobody','"low"',NULL,1.79909068031199693678e+09,NULL,NULL,NULL,'person',NULL,0,0,0,NULL);
INSERT INTO "history" VALUES(9,'t0','"low"',NULL,1.79909068031199693678e+09,'t0',NULL,NULL,'person',NULL,1,0,0,NULL);
INSERT INTO "history" VALUES(10,'t0~b2f4244906beacf3','"high"',NULL,1.79909068031199693678e+09,'t0',NULL,NULL,'person',NULL,1,0,0,NULL);
INSERT INTO "history" VALUES(11,'held','"odd"',NULL,1.79909068031199693678e+09,'held','unknown_class','''odd'' is not one of the classes (low, high)','person',NULL,1,0,0,NULL);
INSERT INTO "history" VALUES(13,'m0','"high"','llm:small',1.79909068031199693678e+09,'m0',NULL,NULL,'machine',0.9,1,0,0,NULL);
CREATE TABLE items (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, seen_at REAL NOT NULL, label TEXT,
    asked_at REAL, expires_at REAL, purged_at REAL, audit TEXT, query TEXT, example TEXT
, content_key TEXT);
INSERT INTO "items" VALUES(1,'assumed',1.79909067763399791719e+09,'"low"',NULL,NULL,NULL,NULL,NULL,'{"id":"assumed","x":1,"name":"name-assumed.1"}',NULL);
INSERT INTO "items" VALUES(2,'overruled',1.79909067763399910929e+09,'"low"',NULL,NULL,NULL,NULL,NULL,'{"id":"overruled","x":2,"name":"name-overruled.2"}',NULL);
INSERT INTO "items" VALUES(3,'q0',1.79909068028715300562e+09,'"low"',1.79909068028715300562e+09,7.84709068028715324384e+09,NULL,NULL,'{"prediction":"low","probabilities":{"low":0.789871827,"high":0.105064087,"odd":0.105064087},"interval":null,"score":0.31264451146125793,"reason":"chosen","seen_at":1799090680.287153,"asked_at":1799090680.287153,"expires_at":7847090680.287153}','{"id":"q0","x":0,"name":"name-q0.0"}',NULL);
INSERT INTO "items" VALUES(4,'q1',1.79909068028715300562e+09,NULL,1.79909068028715300562e+09,7.84709068028715324384e+09,NULL,NULL,'{"prediction":"low","probabilities":{"low":0.897553177,"high":0.051223411,"odd":0.051223411},"interval":null,"score":0.10477427393198013,"reason":"chosen","seen_at":1799090680.287153,"asked_at":1799090680.287153,"expires_at":7847090680.287153}','{"id":"q1","x":1,"name":"name-q1.1"}',NULL);
INSERT INTO "items" VALUES(5,'q2',1.79909068028715300562e+09,NULL,1.79909068028715300562e+09,7.84709068028715324384e+09,NULL,NULL,'{"prediction":"low","probabilities":{"low":0.897420829,"high":0.051289586,"odd":0.051289586},"interval":null,"score":0.10209155082702637,"reason":"chosen","seen_at":1799090680.287153,"asked_at":1799090680.287153,"expires_at":7847090680.287153}','{"id":"q2","x":2,"name":"name-q2.2"}',NULL);
INSERT INTO "items" VALUES(6,'k0',1.79909068023499608035e+09,'"high"',NULL,NULL,NULL,NULL,NULL,'{"id":"k0","x":0,"name":"name-k0.0"}',NULL);
INSERT INTO "items" VALUES(7,'nobody',0.0,'"low"',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "items" VALUES(8,'t0',1.79909068031199693678e+09,'"low"',NULL,NULL,NULL,NULL,NULL,'{"id":"t0","x":0,"name":"name-t0.0"}',NULL);
INSERT INTO "items" VALUES(9,'t0~b2f4244906beacf3',1.79909068031199693678e+09,'"high"',NULL,NULL,NULL,NULL,NULL,'{"id":"t0","x":1,"name":"name-t0.1"}','b2f4244906beacf3');
INSERT INTO "items" VALUES(10,'held',1.79909068031199693678e+09,NULL,NULL,NULL,NULL,NULL,NULL,'{"id":"held","x":0,"name":"name-held.0"}',NULL);
INSERT INTO "items" VALUES(12,'m0',1.79909068031199693678e+09,'"high"',NULL,NULL,NULL,NULL,NULL,'{"id":"m0","x":3,"name":"name-m0.3"}',NULL);
CREATE TABLE recent (place INTEGER PRIMARY KEY, id TEXT, example TEXT NOT NULL);
INSERT INTO "recent" VALUES(1,'assumed','{"id":"assumed","x":1,"name":"name-assumed.1"}');
INSERT INTO "recent" VALUES(2,'overruled','{"id":"overruled","x":2,"name":"name-overruled.2"}');
INSERT INTO "recent" VALUES(3,'k0','{"id":"k0","x":0,"name":"name-k0.0"}');
INSERT INTO "recent" VALUES(4,'k1','{"id":"k1","x":1,"name":"name-k1.1"}');
INSERT INTO "recent" VALUES(5,'k2','{"id":"k2","x":2,"name":"name-k2.2"}');
INSERT INTO "recent" VALUES(6,'k3','{"id":"k3","x":3,"name":"name-k3.3"}');
INSERT INTO "recent" VALUES(7,'q0','{"id":"q0","x":0,"name":"name-q0.0"}');
INSERT INTO "recent" VALUES(8,'q1','{"id":"q1","x":1,"name":"name-q1.1"}');
INSERT INTO "recent" VALUES(9,'q2','{"id":"q2","x":2,"name":"name-q2.2"}');
INSERT INTO "recent" VALUES(10,'k0','{"id":"k0","x":0,"name":"name-k0.0"}');
INSERT INTO "recent" VALUES(11,'t0','{"id":"t0","x":0,"name":"name-t0.0"}');
INSERT INTO "recent" VALUES(12,'t0~b2f4244906beacf3','{"id":"t0","x":1,"name":"name-t0.1"}');
INSERT INTO "recent" VALUES(13,'held','{"id":"held","x":0,"name":"name-held.0"}');
INSERT INTO "recent" VALUES(14,'m0','{"id":"m0","x":3,"name":"name-m0.3"}');
CREATE TABLE repairs (id TEXT PRIMARY KEY);
CREATE TABLE retractions (labeler TEXT, since REAL NOT NULL, until REAL NOT NULL);
INSERT INTO "retractions" VALUES('mal',-1e999,1.79909068033108973496e+09);
CREATE INDEX labelled ON items (seen_at) WHERE label IS NOT NULL AND example IS NOT NULL;
CREATE INDEX asked ON items (asked_at) WHERE asked_at IS NOT NULL;
CREATE INDEX audited ON items (asked_at) WHERE audit IS NOT NULL;
CREATE INDEX unanswered ON items (expires_at) WHERE label IS NULL AND purged_at IS NULL;
CREATE INDEX purged ON items (purged_at) WHERE purged_at IS NOT NULL;
CREATE INDEX unmatched ON items (seq) WHERE example IS NULL;
CREATE INDEX by_labeler ON answers (labeler, at, label);
CREATE INDEX by_id ON "history" (id);
CREATE INDEX refused ON "history" (offset) WHERE cause IS NOT NULL;
CREATE INDEX by_content ON items (content_key) WHERE content_key IS NOT NULL;
CREATE INDEX redirected ON history (sent_to) WHERE sent_to != id;
COMMIT;
