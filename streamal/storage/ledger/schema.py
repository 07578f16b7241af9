"""The ledger's tables, as the steps from each format to the next. A released step never changes."""

from streamal.storage.ledger import words

_FORMAT_1 = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE items (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, seen_at REAL NOT NULL, label TEXT,
    asked_at REAL, expires_at REAL, purged_at REAL, audit TEXT, query TEXT, example TEXT
);
CREATE INDEX labelled ON items (seen_at) WHERE label IS NOT NULL AND example IS NOT NULL;
CREATE INDEX asked ON items (asked_at) WHERE asked_at IS NOT NULL;
CREATE INDEX audited ON items (asked_at) WHERE audit IS NOT NULL;
CREATE INDEX unanswered ON items (expires_at) WHERE label IS NULL AND purged_at IS NULL;
CREATE INDEX purged ON items (purged_at) WHERE purged_at IS NOT NULL;
CREATE INDEX unmatched ON items (seq) WHERE example IS NULL;
CREATE TABLE answers (
    id TEXT NOT NULL, place INTEGER NOT NULL, labeler TEXT, label TEXT, at REAL NOT NULL,
    PRIMARY KEY (id, place)
) WITHOUT ROWID;
CREATE INDEX by_labeler ON answers (labeler, at, label);
CREATE TABLE journal (
    offset INTEGER PRIMARY KEY, id TEXT, label TEXT, labeler TEXT, at REAL, taught_as TEXT,
    cause TEXT, error TEXT
);
CREATE INDEX by_id ON journal (id);
CREATE INDEX refused ON journal (offset) WHERE cause IS NOT NULL;
CREATE TABLE forgotten (id TEXT PRIMARY KEY, at REAL NOT NULL, offset INTEGER NOT NULL);
CREATE TABLE repairs (id TEXT PRIMARY KEY);
CREATE TABLE recent (place INTEGER PRIMARY KEY, id TEXT, example TEXT NOT NULL)
"""
_FORMAT_2 = """
ALTER TABLE items ADD content_key TEXT;
CREATE INDEX by_content ON items (content_key) WHERE content_key IS NOT NULL;
ALTER TABLE answers ADD source TEXT NOT NULL DEFAULT 'person';
ALTER TABLE answers ADD confidence REAL;
ALTER TABLE answers ADD is_taught INTEGER NOT NULL DEFAULT 0;
ALTER TABLE answers ADD is_sampled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE journal RENAME TO history;
ALTER TABLE history ADD source TEXT NOT NULL DEFAULT 'person';
ALTER TABLE history ADD confidence REAL;
ALTER TABLE history ADD is_taught INTEGER NOT NULL DEFAULT 0;
ALTER TABLE history ADD is_sampled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE history ADD is_retracted INTEGER NOT NULL DEFAULT 0;
ALTER TABLE history ADD sent_to TEXT;
CREATE INDEX redirected ON history (sent_to) WHERE sent_to != id;
UPDATE history SET is_taught = 1 WHERE taught_as IS NOT NULL;
CREATE TABLE retractions (labeler TEXT, since REAL NOT NULL, until REAL NOT NULL);
CREATE TABLE forgotten_contents (id TEXT, content_key TEXT, PRIMARY KEY (id, content_key));
CREATE TABLE embeddings (id TEXT PRIMARY KEY, text_key BLOB NOT NULL, vector BLOB NOT NULL);
CREATE TABLE candidates (id TEXT, example TEXT NOT NULL, seen_at REAL NOT NULL);
INSERT INTO facts
SELECT 'spend', json_object('asked', count(*), 'earned', count(*)) FROM items
WHERE json_extract(query, '$.reason') != 'chosen'
"""
_FORMAT_3 = f"""
ALTER TABLE answers ADD note TEXT;
ALTER TABLE history ADD note TEXT;
{words.schema("items")};
CREATE TABLE copies (
    key TEXT PRIMARY KEY, id TEXT NOT NULL, item TEXT NOT NULL, at REAL NOT NULL, example TEXT
);
CREATE INDEX copies_by_id ON copies (id);
CREATE TABLE inline_copies (id TEXT NOT NULL, item TEXT NOT NULL, offset INTEGER PRIMARY KEY);
CREATE INDEX inline_by_id ON inline_copies (id);
INSERT INTO inline_copies SELECT taught_as, id, offset FROM history WHERE taught_as IS NOT NULL;
CREATE TABLE unpublished_contents (id TEXT, content_key TEXT, PRIMARY KEY (id, content_key));
CREATE TABLE dropped (id TEXT NOT NULL, label TEXT NOT NULL);
CREATE INDEX dropped_by_id ON dropped (id);
CREATE TABLE calls (offset INTEGER PRIMARY KEY, at REAL NOT NULL, granted INTEGER NOT NULL);
CREATE TABLE spent (asked_at REAL NOT NULL, reason TEXT NOT NULL, answered_at REAL);
CREATE INDEX spent_by_time ON spent (asked_at);
CREATE TRIGGER keep_spent BEFORE DELETE ON items WHEN old.asked_at IS NOT NULL BEGIN
    DELETE FROM spent WHERE asked_at < old.asked_at - 31 * 86400;
    INSERT INTO spent SELECT old.asked_at, json_extract(old.query, '$.reason'), min(at)
    FROM answers WHERE id = old.id AND label IS NOT NULL;
END;
CREATE TABLE cases (id TEXT PRIMARY KEY, state TEXT NOT NULL);
DELETE FROM facts WHERE name = 'fields'
"""
STEPS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
