# One alert for each change of a whole group in a graph's latest window, and one if many nodes move at once.
apiVersion: 1
groups:
  - orgId: 1
    name: coterie
    folder: Coterie
    interval: 10m
    rules:
      - uid: coterie-reorganization
        title: Reorganization
        condition: B
        for: 0s
        noDataState: OK
        execErrState: Error
        annotations:
          summary: "{{ .Labels.change }} in the window from {{ .Labels.window_start }}: {{ .Labels.groups }}"
        data:
          - refId: A
            datasourceUid: coterie
            relativeTimeRange: {from: 600, to: 0}
            model:
              refId: A
              format: table
              rawQuery: true
              rawSql: |
                WITH latest AS (
                  SELECT DISTINCT ON (graph) * FROM coterie.windows ORDER BY graph, window_start DESC
                ), sure AS (
                  SELECT c.*, w.nodes
                  FROM coterie.changes AS c JOIN latest AS w USING (graph, window_start)
                  WHERE c.probability >= 0.8 AND w.reliability >= 0.4
                )
                SELECT graph, window_start::text, change, size,
                  (SELECT string_agg(name, ', ' ORDER BY cluster) FROM (
                    SELECT DISTINCT ON (cluster) cluster, name FROM coterie.clusters AS g
                    WHERE g.graph = sure.graph AND g.cluster IN (from_cluster, to_cluster)
                    ORDER BY cluster, g.window_start DESC
                  ) AS names) AS groups
                FROM sure WHERE change <> 'move'
                UNION ALL
                SELECT graph, window_start::text, 'moves', count(*), 'several groups'
                FROM sure
                WHERE change = 'move'
                  AND NOT EXISTS (SELECT FROM sure AS s WHERE s.graph = sure.graph AND s.change <> 'move')
                GROUP BY graph, window_start, nodes
                HAVING count(*) >= greatest(3, 0.05 * nodes)
          - refId: B
            datasourceUid: __expr__
            model:
              refId: B
              type: threshold
              expression: A
              conditions:
                - evaluator: {type: gt, params: [0]}
