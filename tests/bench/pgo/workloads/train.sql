-- SPDX-License-Identifier: BSD-2-Clause
-- A shop.
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT, credit REAL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, quantity INTEGER, price REAL);
CREATE INDEX orders_by_customer ON orders (customer);

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000 * ?1)
INSERT INTO customers
SELECT i, 'customer ' || (i * 7919 % 100003), 'city ' || (i * 31 % 97), i % 500 * 1.5 FROM n;

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4000 * ?1)
INSERT INTO orders
SELECT i, 1 + i * 104729 % (1000 * ?1), printf('item-%04d', i * 613 % 2003), 1 + i % 9, i % 1000 / 8.0
FROM n;

CREATE INDEX customers_by_name ON customers (name);
CREATE INDEX orders_by_item ON orders (item, quantity);

SELECT city, count(*), sum(quantity * price) FROM orders JOIN customers ON customers.id = customer
GROUP BY city ORDER BY 3 DESC LIMIT 5;
SELECT count(DISTINCT item), min(price), max(quantity) FROM orders WHERE item LIKE '%7%';
SELECT name FROM customers WHERE credit > (SELECT avg(price) FROM orders WHERE customer = customers.id)
ORDER BY upper(name) LIMIT 5;
UPDATE orders SET quantity = quantity + 1, price = price * 0.9 WHERE id % 4 = 0;
DELETE FROM orders WHERE customer IN (SELECT id FROM customers WHERE length(city) = 6);
SELECT substr(item, 1, 7), sum(quantity) FROM orders GROUP BY 1 HAVING count(*) > 2 LIMIT 5;
