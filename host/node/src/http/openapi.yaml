openapi: 3.1.0
info:
  title: Isotherm gateway
  version: "1"
  description: >-
    Manages one gateway. A change is on disk by the time it is answered. Counts run from the start
    of the process. Later releases may add fields and routes.
security: [{token: []}]

paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the gateway is subscribed and running
      security: []
      responses:
        "200": {description: It is., content: {text/plain: {schema: {type: string}}}}
        default: &problem {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      operationId: metrics
      summary: Counters and gauges for Prometheus
      security: []
      responses:
        "200": {description: Prometheus text., content: {text/plain: {schema: {type: string}}}}
        default: *problem
  /api/v1/openapi.json:
    get:
      operationId: description
      summary: This description
      responses:
        "200": {description: OpenAPI., content: {application/json: {schema: {type: object}}}}
        default: *problem
  /api/v1/status:
    get:
      operationId: status
      summary: The gateway as a whole
      responses:
        "200":
          description: Its status.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: *problem
  /api/v1/site:
    get:
      operationId: site
      summary: The tree of gateways, as this one knows it
      responses:
        "200":
          description: The site.
          content: {application/json: {schema: {$ref: "#/components/schemas/Site"}}}
        default: *problem
  /api/v1/manifest:
    get:
      operationId: manifest
      summary: The manifest in force, without its secrets
      responses:
        "200":
          description: The manifest.
          content: {application/json: {schema: {$ref: "#/components/schemas/Manifest"}}}
        default: *problem
    put:
      operationId: apply
      summary: Replace the manifest
      description: Its paths are relative to the gateway's own manifest.
      requestBody: &yaml {required: true, content: {application/yaml: {schema: {type: string}}}}
      responses: &done
        "200": {$ref: "#/components/responses/Done"}
        default: *problem
  /api/v1/manifest/exact:
    put:
      operationId: apply_exactly
      summary: Replace the manifest, and take back what was done to queries through the API
      requestBody: *yaml
      responses: *done
  /api/v1/manifest/diff:
    post:
      operationId: compare
      summary: What replacing the manifest would change
      parameters: [{name: exact, in: query, schema: {type: boolean, default: false}}]
      requestBody: *yaml
      responses:
        "200":
          description: The differences.
          content: {application/json: {schema: {$ref: "#/components/schemas/Comparison"}}}
        default: *problem
  /api/v1/backup:
    get:
      operationId: back_up
      summary: The state folder as of now, for `isotherm restore`
      parameters: [{name: archive, in: query, schema: {type: boolean, default: true}}]
      responses:
        "200": {description: The backup., content: {application/gzip: {}}}
        "404": *problem
        default: *problem
  /api/v1/pending:
    get:
      operationId: pending
      summary: The changes that wait here for other gateways, and the latest that have ended
      responses:
        "200":
          description: Oldest first.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/PendingChange"}}}
        default: *problem
    post:
      operationId: leave
      summary: Keep a signed change until its gateway can be reached
      description: The commands make these under `--when-online`.
      requestBody: {required: true, content: {application/octet-stream: {}}}
      responses:
        "201": {$ref: "#/components/responses/Done"}
        default: *problem
  /api/v1/pending/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    delete: {operationId: cancel_pending, summary: Cancel a change that waits, responses: *done}
  /api/v1/probations:
    get:
      operationId: probations
      summary: The latest changes that are on probation, or were
      responses:
        "200":
          description: Oldest first.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Probation"}}}
        default: *problem
  /api/v1/nodes/{node}:
    parameters: &node [{name: node, in: path, required: true, schema: {type: string}}]
    delete: {operationId: forget, summary: Forget a child that has gone for good, responses: *done}
  /api/v1/nodes/{node}/relay:
    parameters: *node
    post:
      operationId: relay
      summary: Pass a signed command to another gateway
      description: The commands make these under `--node` and `--all`.
      requestBody: {required: true, content: {application/octet-stream: {}}}
      responses:
        "200":
          description: What that gateway said.
          content:
            application/json:
              schema: {type: object, properties: {answer: {type: string, contentEncoding: base64}}}
        default: *problem

  /api/v1/sensors:
    get:
      operationId: sensors
      summary: Every sensor, of this gateway or advertised
      responses: &sensor_list
        "200":
          description: The sensors.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Sensor"}}}
        default: *problem
  /api/v1/site/sensors:
    get:
      operationId: site_sensors
      summary: The same, with what the other gateways last said of theirs
      description: Each request has them asked again, at about 1 kB a second at most, so the first may lack their answers.
      responses: *sensor_list
  /api/v1/sensors/{sensor}:
    parameters: &sensor [{name: sensor, in: path, required: true, schema: {type: string}}]
    delete: {operationId: forget_sensor, summary: Take a retired sensor out of every query until it reports again, responses: *done}
  /api/v1/sensors/{sensor}/readings:
    parameters: *sensor
    get:
      operationId: recent
      summary: A sensor's latest readings
      responses:
        "200":
          description: Oldest first.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Sample"}}}
        default: *problem
  /api/v1/readings/stream:
    get:
      operationId: follow_readings
      summary: Every reading that reaches the queries, as it does
      responses: &lines
        "200": {$ref: "#/components/responses/Lines"}
        default: *problem

  /api/v1/queries:
    get:
      operationId: queries
      summary: Every query
      responses:
        "200":
          description: The queries.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Query"}}}
        default: *problem
    post:
      operationId: add_query
      summary: Register a query
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, sql]
              additionalProperties: false
              properties:
                name: {type: string, examples: [frost]}
                sql: {type: string, examples: [SELECT * FROM temperature WHERE value < 2]}
      responses: &created
        "201": {$ref: "#/components/responses/Done"}
        default: *problem
  /api/v1/queries/{name}:
    parameters: &query [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      operationId: explain
      summary: One query, with its warnings, its notable rows and its shadow's agreement
      responses:
        "200":
          description: The query.
          content: {application/json: {schema: {$ref: "#/components/schemas/Query"}}}
        default: *problem
    put:
      operationId: edit_query
      summary: Replace a query's text, and keep its past results and its outputs
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [sql]
              additionalProperties: false
              properties:
                sql: {type: string, examples: [ALARM WHEN temperature < 1 WINDOW 10 min]}
      responses: *done
    delete: {operationId: remove_query, summary: Remove a query, responses: *done}
  /api/v1/queries/{name}/results:
    parameters: *query
    get:
      operationId: results
      summary: A query's latest results
      parameters:
        - {name: after, in: query, description: Only those with a greater `seq`., schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: Oldest first.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Result"}}}
        default: *problem
  /api/v1/queries/{name}/stream:
    parameters: *query
    get:
      operationId: follow_results
      summary: A query's results, as they are published
      parameters:
        - name: restate
          in: query
          description: Begin with its live pairs or phenomena, as if they had just formed. These have no `seq`.
          schema: {type: boolean, default: false}
      responses: *lines
  /api/v1/queries/{name}/swap:
    parameters: *query
    post:
      operationId: swap
      summary: Change a query's similarity or strategy while it runs
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [clauses]
              additionalProperties: false
              properties:
                clauses: {type: string, examples: [STRATEGY probe]}
                shadow: {type: boolean, default: false, description: Only run them alongside.}
      responses: *done
  /api/v1/queries/{name}/promote:
    parameters: *query
    post: {operationId: promote, summary: Put a query's shadow in charge, responses: *done}
  /api/v1/queries/{name}/cancel:
    parameters: *query
    post:
      operationId: cancel
      summary: End a query's shadow or, if it has none, undo a swap that is on probation
      responses: *done
  /api/v1/queries/{name}/outputs/test:
    parameters: *query
    post:
      operationId: test_outputs
      summary: Send a sample through a query's webhooks
      description: The message has each webhook's answer. It is a problem if any is no success.
      responses: *done

  /api/v1/alarms:
    get:
      operationId: alarms
      summary: What is raised, unknown or silenced
      responses:
        "200":
          description: Each query that has a state, and the silences.
          content: {application/json: {schema: {$ref: "#/components/schemas/Alarms"}}}
        default: *problem
  /api/v1/alarms/{name}/ack:
    parameters: *query
    post:
      operationId: acknowledge
      summary: Acknowledge raised rows
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                keys: {type: array, items: {type: string}, description: As `isotherm alarm ack` takes them. Without any it is every raised row.}
                note: &note {type: string, maxLength: 1000}
      responses: *done
  /api/v1/silences:
    post:
      operationId: silence
      summary: Mute webhooks for a time
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [for]
              additionalProperties: false
              properties:
                name: {type: string, description: The query. Without it all are muted.}
                where: {type: string, examples: ["tag.rack = 'r4'"]}
                for: {type: string, examples: [2h]}
                note: *note
      responses:
        "201": {$ref: "#/components/responses/Done"}
        default: *problem
    delete:
      operationId: unsilence
      summary: End the silences with this name and condition, as far as those are given
      parameters:
        - {name: name, in: query, schema: {type: string}}
        - {name: where, in: query, schema: {type: string}}
        - {name: note, in: query, schema: *note}
      responses: *done

  /api/v1/history/readings:
    get:
      operationId: past_readings
      summary: Past readings, in order of time
      parameters:
        - &from
          name: from
          in: query
          description: Included. ISO 8601, Unix seconds or milliseconds, `-12h` or `yesterday 18:00`.
          schema: {type: string}
        - &to {name: to, in: query, description: Not included., schema: {type: string}}
        - &timezone
          name: timezone
          in: query
          description: Of times that name none. The default is the manifest's.
          schema: {type: string}
        - &format {name: format, in: query, schema: {enum: [jsonl, csv], default: jsonl}}
        - &sensors {name: sensor, in: query, schema: {type: array, items: {type: string}}}
        - &quantities {name: quantity, in: query, schema: {type: array, items: {type: string}}}
        - name: used_by
          in: query
          description: In place of `quantity`, a query. Only readings that it can use are given.
          schema: {type: string}
      responses: &past
        "200":
          description: >-
            Lines, streamed. If some of the past could not be read, the last say so, as
            `{"gap": "..."}` or `# gap: ...`. After any other failure the response is broken off.
          content: {application/x-ndjson: {}, text/csv: {}}
        "404": *problem
        default: *problem
  /api/v1/history/latest:
    get:
      operationId: past_latest
      summary: The last reading of each series within the range
      parameters: [*from, *to, *timezone, *format, *sensors, *quantities]
      responses: *past
  /api/v1/history/series:
    get:
      operationId: past_series
      summary: Series thinned for a chart
      description: >-
        Each line is a stretch of time that has readings, with its `time`, `sensor`, `quantity`,
        `low`, `high`, `mean` and `count`.
      parameters:
        - *from
        - *to
        - *timezone
        - *format
        - *sensors
        - *quantities
        - {name: points, in: query, schema: {type: integer, minimum: 1, default: 1000}}
      responses: *past
  /api/v1/history/sensors:
    get:
      operationId: past_sensors
      summary: The `id`, `at` and `tags` of each sensor, as they were at the end of the range
      parameters: &range [*from, *to, *timezone, *format]
      responses: *past
  /api/v1/history/query:
    get:
      operationId: past_query
      summary: Run a query over the past
      parameters:
        - {name: sql, in: query, required: true, schema: {type: string}}
        - *from
        - *to
        - *timezone
        - *format
      responses: *past
  /api/v1/history/queries/{name}/results:
    parameters: &past_query [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      operationId: past_results
      summary: The results that a query published
      parameters: *range
      responses: *past
  /api/v1/history/queries/{name}/states:
    parameters: *past_query
    get:
      operationId: past_states
      summary: A query's changes of state, each with `time`, `state`, `since` and `count`
      parameters: *range
      responses: *past
  /api/v1/history/actions:
    get:
      operationId: past_actions
      summary: Acknowledgements and silences, each with `time`, `action`, `name` and `note`; only as JSON lines
      parameters: *range
      responses: *past
  /api/v1/history/import:
    post:
      operationId: import
      summary: Put old readings into the archive
      description: Lines as `/history/sensors` and `/history/readings` give them, in at most 16 MiB.
      requestBody: {required: true, content: {application/x-ndjson: {}}}
      responses:
        "200":
          description: What became of them.
          content: {application/json: {schema: {$ref: "#/components/schemas/Imported"}}}
        "404": *problem
        default: *problem

  /api/v1/bundles:
    get:
      operationId: bundles
      summary: Every installed version of every bundle
      responses:
        "200":
          description: The bundles.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Bundle"}}}
        default: *problem
    post:
      operationId: install
      summary: Install a bundle beside any other versions
      parameters: &grants
        - name: grant
          in: query
          description: The capabilities that it may use.
          explode: false
          schema: &capabilities {type: array, items: {$ref: "#/components/schemas/Capability"}}
      requestBody: &packed
        required: true
        description: A file from `isotherm bundle pack`.
        content: {application/octet-stream: {}}
      responses: *created
    put:
      operationId: update
      summary: Install a bundle, and swap it in wherever its name is used
      parameters: *grants
      requestBody: *packed
      responses: *done
  /api/v1/bundles/{bundle}:
    parameters: &bundle
      - {name: bundle, in: path, required: true, description: "A name, perhaps with `@VERSION`.", schema: {type: string}}
    delete: {operationId: uninstall, summary: Remove a bundle that nothing uses, responses: *done}
  /api/v1/bundles/{bundle}/start:
    parameters: *bundle
    post: {operationId: start, summary: Make a version current and usable, responses: *done}
  /api/v1/bundles/{bundle}/stop:
    parameters: *bundle
    post: {operationId: stop, summary: Keep anything from using a bundle, responses: *done}
  /api/v1/bundles/{bundle}/rollback:
    parameters: *bundle
    post: {operationId: rollback, summary: Go back to the version that was current before, responses: *done}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  responses:
    Done:
      description: The change is made.
      content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}
    Problem:
      description: The request failed.
      content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Lines:
      description: >-
        One JSON object a line. A blank line comes first, and after each 5 s of quiet. It ends when
        its source goes, or when the reader falls so far behind that lines would be lost.
      content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Result"}}}

  schemas:
    Time: {type: string, format: date-time, examples: ["2025-01-01T00:00:00Z"]}
    Digest:
      type: string
      examples: ["9f2c41d07be3a8561c0e7d94b25f6a3318d0c7e2f45b9a6071e8c3d52a4f0b97"]
    Capability: {type: string, enum: [i2c, gpio, w1, thermal]}
    Health: {type: string, enum: [ok, waiting, silent, unhealthy]}
    Problem:
      type: object
      required: [kind, message]
      properties:
        kind: {type: string, enum: [invalid, not_found, conflict, denied, unavailable, failed]}
        message: &text {type: string}
        help: *text
        excerpt:
          type: object
          properties:
            text: *text
            place:
              type: object
              description: The bytes of `text`, in UTF-8, that are at fault.
              properties: {start: &count {type: integer, minimum: 0}, end: *count}
    Done:
      type: object
      properties:
        message: *text
        warnings: &texts {type: array, items: *text}
        probation: {type: [string, "null"], description: For how long a fault undoes it., examples: [30 s]}
    Status:
      type: object
      properties:
        node: *text
        version: *text
        ready: &flag {type: boolean}
        now: &time {$ref: "#/components/schemas/Time"}
        uptime_s: *count
        broker:
          type: object
          properties: {url: *text, embedded: *flag, online: *flag, queued: *count}
        sensors:
          type: object
          propertyNames: {$ref: "#/components/schemas/Health"}
          additionalProperties: *count
        queries: *count
        readings: *count
        dropped: &counts {type: object, additionalProperties: *count}
        spool: &depth {type: object, properties: {messages: *count, bytes: *count}}
        history_bytes: *count
        archive:
          type: [object, "null"]
          properties: {bytes: *count, result_bytes: *count, max_bytes: *count}
        timezone: {type: [string, "null"]}
        links:
          type: array
          items: {type: object, properties: {neighbour: *text, bytes_this_month: *count, bytes_a_month: {type: [integer, "null"]}}}
        drift: *texts
        sensor_gauges: {type: boolean, description: Whether `/metrics` has sensors' values.}
        probations: *texts
        problems: *texts
        incidents: {type: array, items: {$ref: "#/components/schemas/Incident"}}
    Manifest:
      type: object
      properties:
        applied: *flag
        yaml: *text
        queries:
          type: array
          items: {type: object, properties: {name: *text, origin: {type: string, enum: [manifest, edited, added]}}}
        drift: *texts
    Comparison: {type: object, properties: {differences: *texts, warnings: *texts}}
    PendingChange:
      type: object
      properties:
        id: *text
        node: *text
        change: *text
        left: *time
        state: {type: string, enum: [waiting, cancelling, probation, made, refused, undone, cancelled]}
        detail: *text
    Incident:
      type: object
      description: A bundle's fault, and what was done about it.
      properties: {time: *time, bundle: *text, digest: {oneOf: [{$ref: "#/components/schemas/Digest"}, {type: "null"}]}, user: *text, reason: *text, log: *texts, rolled_back: *flag}
    Sensor:
      type: object
      properties:
        id: *text
        node: *text
        source: {type: string, description: "`mqtt`, `modbus`, its driver as `name@version`, or `remote`."}
        at:
          oneOf:
            - {type: object, required: [x, "y"], properties: {x: &number {type: number}, "y": *number, z: *number}}
            - {type: object, required: [lat, lon], properties: {lat: *number, lon: *number, z: *number}}
            - &none {type: "null"}
        tags: {type: object, additionalProperties: *text}
        values:
          type: object
          description: Its latest reading of each quantity.
          additionalProperties: {type: object, properties: {value: *number, time: *time, age_s: *number, health: {$ref: "#/components/schemas/Health"}}}
        health: {$ref: "#/components/schemas/Health"}
        reason: &maybe_text {type: [string, "null"]}
        hint: *maybe_text
        faults: *counts
        period_s: {type: [number, "null"]}
    Sample:
      type: object
      properties: {time: *time, quantity: *text, value: *number}
    Query:
      type: object
      properties:
        name: *text
        sql: {type: string, description: "As it runs now, swaps included."}
        form: {type: string, enum: [subscription, pairs, phenomena, summary, alarm]}
        quantities: *texts
        in_manifest: *flag
        state: {oneOf: [{type: string, enum: [active, clear, unknown]}, *none]}
        since: {oneOf: [*time, *none]}
        doubts: *texts
        count: {type: integer, description: "Its live readings, pairs or phenomena, or its raised rows."}
        results: *count
        epoch: *count
        steps:
          type: array
          items:
            type: object
            properties:
              stage: {type: string, enum: [scan, filter, window, similarity, join, link, tracker, summary, alarm]}
              clause: *text
              count: *count
              unit: *text
        rows:
          description: Null unless it is a summary or an alarm.
          type: [object, "null"]
          properties:
            keys: *texts
            columns: *texts
            timezone: *text
            judged: {type: integer, description: How many rows an alarm has.}
            in_doubt: *count
            notable:
              description: An alarm's rows that are raised, waiting on `FOR` or in doubt. Only for one query by name.
              type: array
              items:
                type: object
                properties:
                  key: {type: array, items: *maybe_text}
                  raised: {oneOf: [*time, *none]}
                  waiting_since: {oneOf: [*time, *none]}
                  doubt: *maybe_text
        row_meanings: *texts
        places: *texts
        warnings: *texts
        losses: {type: object, properties: {late: *count, overflow: *count, unplaced: *count}}
        strategies: &strategies {oneOf: [{$ref: "#/components/schemas/Strategies"}, *none]}
        shadow: *strategies
        probation_s: {type: [integer, "null"]}
        fault: {oneOf: [{$ref: "#/components/schemas/Incident"}, *none]}
        feedback: {type: [object, "null"], properties: {ranks: *counts, shed: *counts}}
        fragments:
          type: array
          items: {type: object, properties: {terms: *texts, towards: *maybe_text, runs_at: *maybe_text, sources: *texts, covered_by: *texts}}
        outputs:
          type: array
          items:
            type: object
            properties: {name: *text, "on": {type: [boolean, "null"]}, waiting: *count, failures: *count, dropped: *count, problem: *maybe_text}
    Alarms:
      type: object
      properties:
        alarms:
          type: array
          items:
            type: object
            properties:
              name: *text
              state: {type: string, enum: [active, clear, unknown]}
              since: *time
              keys: *texts
              count: *count
              raised:
                type: array
                items:
                  type: object
                  properties:
                    key: {type: array, items: *maybe_text}
                    since: *time
                    values: {type: object, additionalProperties: {type: [number, string, boolean, "null"]}}
                    tags: {type: object, additionalProperties: *text}
                    acknowledged: *flag
                    silenced: *flag
                    doubt: *maybe_text
              silent_sensors: *texts
              silent_gateways: *texts
        silences:
          type: array
          items:
            type: object
            properties: {name: *maybe_text, where: *maybe_text, since: *time, until: *time, note: *maybe_text}
        now: *time
    Strategies:
      type: object
      properties:
        similarity: *text
        join: *text
        digests: {type: array, items: {$ref: "#/components/schemas/Digest"}, minItems: 2, maxItems: 2}
        counts: {type: object, properties: {keyed: *count, probes: *count, pairs: *count, overflow: *count}}
        busy_s: *number
        agreement: {type: [object, "null"], properties: {shared: *count, missing: *count, extra: *count}}
    Bundle:
      type: object
      properties:
        name: *text
        version: {type: string, examples: [1.0.0]}
        kind: {type: string, enum: [driver, operator, similarity, join, decoder]}
        state: {type: string, enum: [installed, resolved, active, stopped, failed]}
        reason: *maybe_text
        standard: *flag
        digest: {$ref: "#/components/schemas/Digest"}
        signer: {type: [string, "null"], examples: [null]}
        rolls_back_to: *maybe_text
        description: *text
        requires: {type: object, additionalProperties: {type: string, examples: [^1.2]}}
        capabilities: *capabilities
        parameters:
          type: object
          additionalProperties:
            type: object
            examples: [{type: number, description: "", required: false, default: 0.5, min: 0.0, max: null, choices: []}]
            properties:
              type: {type: string, enum: [number, integer, flag, text, duration]}
              description: *text
              required: *flag
              default: &value {type: [number, boolean, string, "null"]}
              min: *value
              max: *value
              choices: *texts
        users: *texts
        busy_s: *number
        log: *texts
    Imported:
      type: object
      properties: {added: *count, repeated: *count, future: *count, evicted: {type: boolean}}
    Probation:
      type: object
      properties:
        id: *count
        change: *text
        verdict: {type: string, enum: [running, passed, undone, withdrawn]}
        reason: *maybe_text
    Site:
      type: object
      properties:
        node: *text
        nodes:
          type: array
          items: {type: object, properties: {name: *text, uplink: *maybe_text, reachable: *flag, sensors: *count}}
        links:
          type: array
          items:
            type: object
            properties:
              neighbour: *text
              online: *flag
              protocol: {type: [integer, "null"], description: The newest protocol that both ends speak}
              readings_sent: *count
              readings_received: *count
              bytes_sent: *count
              bytes_received: *count
              spool: *depth
    Result:
      type: object
      required: [time]
      properties: {time: *time, seq: *count, epoch: *count}
      anyOf:
        - title: Reading
          required: [sensor, quantity, value]
          properties: {sensor: *text, quantity: *text, value: *number, late: *flag}
        - title: Row of a summary
          description: It also has the query's keys and columns.
          properties: {end: *time, late: *flag, partial: *flag, unfinished: *flag}
        - title: Event of an alarm
          description: It also has the query's keys and columns.
          required: [event]
          properties: {event: {type: string, enum: [raise, clear]}, late: *flag}
        - title: Pair
          required: [sign, i, j, value, ts, j_value, j_ts]
          properties:
            {sign: {type: string, enum: ["+", "-"]}, i: *text, j: *text, value: *number, ts: *time, j_value: *number, j_ts: *time}
        - title: Phenomenon
          required: [event, id, members, related]
          properties:
            event: {type: string, enum: [appear, disappear, grow, shrink, change, merge, split]}
            id: *count
            members: *texts
            related: {type: array, items: *count}
            mean: &figure {type: [number, "null"]}
            min: *figure
            max: *figure
            centre: {type: [object, "null"], properties: {x: *number, "y": *number, lat: *number, lon: *number}}
