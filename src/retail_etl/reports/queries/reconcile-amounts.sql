-- For each file in force: money read = stored lines + rejects, summed from the tables.
-- Includes every line's amount, whatever its status: current facts, superseded ones, and those identical or stale.
-- A file in several currencies has no one sum, so it is left out here; `verify` checks it currency by currency.
WITH lines AS (
    SELECT file_id, amount FROM fact_orders
    UNION ALL SELECT file_id, amount FROM fact_orders_history
    UNION ALL SELECT file_id, amount FROM dormant_lines
), accepted AS (
    SELECT file_id, SUM(amount) AS accepted FROM lines GROUP BY file_id
), rejected AS (
    SELECT file_id, SUM(amount) AS rejected FROM rejects
    WHERE state <> 'resolved' OR resolved_by IS NOT NULL GROUP BY file_id
)
SELECT file_id, name, amount_read, COALESCE(accepted, 0) AS accepted, COALESCE(rejected, 0) AS rejected,
    amount_read = COALESCE(accepted, 0)
        + CASE WHEN replay_of IS NOT NULL OR rejects_pruned THEN amount_rejected ELSE COALESCE(rejected, 0) END
        AS balanced
FROM files LEFT JOIN accepted USING (file_id) LEFT JOIN rejected USING (file_id)
WHERE in_force AND (replay_of IS NULL OR rows_read > 0) AND amount_read IS NOT NULL
ORDER BY file_id
