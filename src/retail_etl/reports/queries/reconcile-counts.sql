-- For each file in force: rows read = stored lines + rejects, counted from the tables.
-- Includes every line, whatever its status: current facts, superseded ones, and those identical or stale.
-- A resolved reject counts as its line. In format 1, which set resolved_by, that line was the replay's.
WITH lines AS (
    SELECT file_id, 1 AS fact, 0 AS superseded, 0 AS dormant, 0 AS rejected FROM fact_orders
        WHERE COALESCE(derived, '') <> 'refund' -- a refund's own line is no row of the file
    UNION ALL SELECT file_id, 0 AS fact, 1 AS superseded, 0 AS dormant, 0 AS rejected FROM fact_orders_history
    UNION ALL SELECT file_id, 0 AS fact, 0 AS superseded, 1 AS dormant, 0 AS rejected FROM dormant_lines
    UNION ALL SELECT file_id, 0 AS fact, 0 AS superseded, 0 AS dormant, 1 AS rejected FROM rejects
        WHERE state <> 'resolved' OR resolved_by IS NOT NULL
), stored AS (
    SELECT file_id, SUM(fact) AS facts, SUM(superseded) AS superseded, SUM(dormant) AS identical_or_stale,
        SUM(rejected) AS rejected
    FROM lines GROUP BY file_id
)
SELECT file_id, name, rows_read, facts, superseded, identical_or_stale, rejected,
    rows_read = rows_accepted + rows_rejected
        AND rows_accepted = COALESCE(facts + superseded + identical_or_stale, 0)
        AND (rows_rejected = COALESCE(rejected, 0) OR replay_of IS NOT NULL OR rejects_pruned) AS balanced
FROM files LEFT JOIN stored USING (file_id)
WHERE in_force AND (replay_of IS NULL OR rows_read > 0)
ORDER BY file_id
