BEGIN TRANSACTION;
CREATE TABLE answers (
    id TEXT NOT NULL, place INTEGER NOT NULL, labeler TEXT, label TEXT, at REAL NOT NULL,
    PRIMARY KEY (id, place)
) WITHOUT ROWID;
INSERT INTO "answers" VALUES('e1',0,NULL,'"high"',1798876682.464);
INSERT INTO "answers" VALUES('taught',0,NULL,'"high"',1798876682.464);
INSERT INTO "answers" VALUES('stray',0,NULL,'"low"',1798876682.464);
INSERT INTO "answers" VALUES('e0',0,'first','"high"',1798876682.464);
INSERT INTO "answers" VALUES('e0',1,'second','"low"',1798876682.464);
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "facts" VALUES('identity','["embedded:b30740030e7b13e3","queries","labels"]');
INSERT INTO "facts" VALUES('classes','{"task":"classification","classes":[],"class_aliases":{},"max_classes":1000}');
INSERT INTO "facts" VALUES('labels_offset','6');
INSERT INTO "facts" VALUES('queries_offset','5');
INSERT INTO "facts" VALUES('needs_scrub','false');
INSERT INTO "facts" VALUES('examples','4');
CREATE TABLE forgotten (id TEXT PRIMARY KEY, at REAL NOT NULL, offset INTEGER NOT NULL);
INSERT INTO "forgotten" VALUES('e3',1.79887668247489094738e+09,5);
CREATE TABLE items (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, seen_at REAL NOT NULL, label TEXT,
    asked_at REAL, expires_at REAL, purged_at REAL, audit TEXT, query TEXT, example TEXT
);
INSERT INTO "items" VALUES(1,'e0',1798876682.435,'"low"',1.79887668244259405132e+09,1.79896308244259405138e+09,NULL,'{"prediction":null,"probability":1.0}','{"prediction":null,"probabilities":{},"interval":null,"score":0.0,"reason":"audit","seen_at":1798876682.435,"asked_at":1798876682.442594,"expires_at":1798963082.442594}','{"id":"e0","x":0.1257,"y":-0.1321}');
INSERT INTO "items" VALUES(2,'e1',1798876682.435,'"high"',1.79887668244259405132e+09,1.79896308244259405138e+09,NULL,'{"prediction":null,"probability":1.0}','{"prediction":null,"probabilities":{},"interval":null,"score":0.0,"reason":"audit","seen_at":1798876682.435,"asked_at":1798876682.442594,"expires_at":1798963082.442594}','{"id":"e1","x":0.6404,"y":0.1049}');
INSERT INTO "items" VALUES(3,'e2',1798876682.435,NULL,1.79887668244259405132e+09,1.79896308244259405138e+09,NULL,'{"prediction":null,"probability":1.0}','{"prediction":null,"probabilities":{},"interval":null,"score":0.0,"reason":"audit","seen_at":1798876682.435,"asked_at":1798876682.442594,"expires_at":1798963082.442594}','{"id":"e2","x":-0.5357,"y":0.3616}');
INSERT INTO "items" VALUES(5,'taught',1798876682.464,'"high"',NULL,NULL,NULL,NULL,NULL,'{"x":1.5,"y":0}');
INSERT INTO "items" VALUES(6,'stray',0.0,'"low"',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE journal (
    offset INTEGER PRIMARY KEY, id TEXT, label TEXT, labeler TEXT, at REAL, taught_as TEXT,
    cause TEXT, error TEXT
);
INSERT INTO "journal" VALUES(0,'e0','"high"','first',1798876682.464,NULL,NULL,NULL);
INSERT INTO "journal" VALUES(1,'e0','"low"','second',1798876682.464,NULL,NULL,NULL);
INSERT INTO "journal" VALUES(2,'e1','"high"',NULL,1798876682.464,NULL,NULL,NULL);
INSERT INTO "journal" VALUES(3,'taught','"high"',NULL,1798876682.464,'taught',NULL,NULL);
INSERT INTO "journal" VALUES(4,'stray','"low"',NULL,1798876682.464,NULL,NULL,NULL);
CREATE TABLE recent (place INTEGER PRIMARY KEY, id TEXT, example TEXT NOT NULL);
INSERT INTO "recent" VALUES(1,'e0','{"id":"e0","x":0.1257,"y":-0.1321}');
INSERT INTO "recent" VALUES(2,'e1','{"id":"e1","x":0.6404,"y":0.1049}');
INSERT INTO "recent" VALUES(3,'e2','{"id":"e2","x":-0.5357,"y":0.3616}');
CREATE TABLE repairs (id TEXT PRIMARY KEY);
CREATE INDEX labelled ON items (seen_at) WHERE label IS NOT NULL AND example IS NOT NULL;
CREATE INDEX asked ON items (asked_at) WHERE asked_at IS NOT NULL;
CREATE INDEX audited ON items (asked_at) WHERE audit IS NOT NULL;
CREATE INDEX unanswered ON items (expires_at) WHERE label IS NULL AND purged_at IS NULL;
CREATE INDEX purged ON items (purged_at) WHERE purged_at IS NOT NULL;
CREATE INDEX unmatched ON items (seq) WHERE example IS NULL;
CREATE INDEX by_labeler ON answers (labeler, at, label);
CREATE INDEX by_id ON journal (id);
CREATE INDEX refused ON journal (offset) WHERE cause IS NOT NULL;
COMMIT;
PRAGMA user_version = 1;
