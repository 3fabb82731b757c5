-- SPDX-License-Identifier: BSD-2-Clause
-- A web server's log.
CREATE TABLE pages (id INTEGER PRIMARY KEY, path TEXT UNIQUE, size INTEGER);
CREATE TABLE hits (time INTEGER, page INTEGER, client TEXT, status INTEGER, seconds REAL);

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400 * ?1)
INSERT INTO pages SELECT i, '/docs/' || (i * 37 % 211) || '/page' || i, 200 + i * 977 % 50000 FROM n;

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4000 * ?1)
INSERT INTO hits
SELECT 1700000000 + 3 * i, 1 + i * i % (400 * ?1), printf('10.0.%d.%d', i * 17 % 23, i * 101 % 251),
       CASE WHEN i % 19 = 0 THEN 404 ELSE 200 END, i * 53 % 900 / 1000.0
FROM n;

CREATE INDEX hits_by_page ON hits (page, time);
CREATE INDEX hits_by_client ON hits (client);

SELECT client, sum(size), max(seconds) FROM hits JOIN pages ON pages.id = page WHERE status = 200
GROUP BY client ORDER BY 2 DESC, 1 LIMIT 8;
SELECT path FROM pages WHERE path LIKE '/docs/1%' AND NOT EXISTS (SELECT 1 FROM hits WHERE page = id)
ORDER BY size LIMIT 8;
SELECT time / 3600, count(DISTINCT client), avg(seconds) FROM hits GROUP BY 1 LIMIT 8;
UPDATE hits SET client = client || '/24' WHERE seconds > 0.7;
DELETE FROM hits WHERE status = 404 OR time % 11 = 0;
SELECT count(*), sum(length(client)) FROM hits WHERE page BETWEEN 10 AND 300 * ?1;
