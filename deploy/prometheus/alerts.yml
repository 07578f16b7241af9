# Replicas of one deployment are taken to share `job` and, on Kubernetes, `namespace`.
groups:
  - name: streamal-service
    rules:
      - alert: StreamalDown
        # Also fires when the last target has left service discovery, and `up` with it.
        expr: |
          max by (job, namespace) (max_over_time(streamal_ready[6h]))
            unless max by (job, namespace) (streamal_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of streamal answers Prometheus.
          runbook: >-
            Examples and labels wait on their topics. Read the last line of a replica's log: a
            refusal to start says how to mend it. Keep the state directories until it runs again,
            because one may hold the last copy of the labels.

      - alert: StreamalNotReady
        expr: streamal_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A replica is running but not ready.
          runbook: >-
            `streamal status --url` on the replica lists the reasons. If it cannot reach Kafka,
            check the brokers, the credentials and the ACLs; it resumes by itself. If it is
            catching up, check that streamal_consumer_lag_records falls.

      - alert: StreamalFallingBehind
        expr: |
          sum by (job, namespace) (streamal_consumer_lag_records{topic="examples"})
            > 1000 + 300 * sum by (job, namespace) (rate(streamal_examples_total[10m]))
          and sum by (job, namespace) (delta(streamal_consumer_lag_records{topic="examples"}[10m]))
            >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over five minutes of examples are waiting, and the backlog is not shrinking.
          runbook: >-
            If the replicas use a whole core each, add replicas, up to one for each partition of
            the examples topic. If they are idle, look at the batch time, which includes the wait
            for the brokers. Act before the topic's retention deletes unread examples.

      - alert: StreamalNoExamples
        expr: sum by (job, namespace) (increase(streamal_examples_total[1h])) == 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: No example has been scored for two hours.
          runbook: >-
            With no consumer lag, the producers have stopped or write to another topic. Otherwise
            look at readiness and dead letters. Remove this alert if your stream has quiet hours.

      - alert: StreamalDeadLetters
        expr: |
          sum by (job, namespace, cause) (rate(streamal_dead_letters_total[10m]))
            > on (job, namespace) group_left ()
          0.01 * sum by (job, namespace) (rate(streamal_examples_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of records are dead-lettered as {{ $labels.cause }}."
          runbook: >-
            Read the dead-letter topic: each record has the original bytes, and its origin and
            cause in headers. Mend the producer or the input settings, then produce those records
            to their topic again.

      - alert: StreamalModelFailing
        expr: rate(streamal_model_failures_total[10m]) > 0.01 * rate(streamal_examples_total[10m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The model fails on over 1% of the examples.
          runbook: >-
            Those examples get a null prediction and the stream goes on. The usual cause is a
            plugged-in model that cannot take a missing or new field. Reproduce it with
            `streamal simulate`, mend or change the model, and restart: it is relearned.

  - name: streamal-labeling
    rules:
      - alert: StreamalQueueFull
        expr: max by (job, namespace) (streamal_open_queries / streamal_max_open_queries) > 0.8
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The queue of unanswered queries is over 80% full.
          runbook: >-
            The labelers are behind, so the service asks for less than the budget. Check that
            answers reach the labels topic (streamal_labels should rise). Then add labelers, or
            set the budget to the rate that they manage, such as 200/day.

      - alert: StreamalQueriesExpiring
        expr: |
          max by (job, namespace) (increase(streamal_expired_queries_total[1d]))
            > 10 + 0.5 * sum by (job, namespace) (increase(streamal_queries_total[1d]))
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Over half of a day's queries expired unanswered.
          runbook: >-
            A late answer still counts, but an expired query leaves the queue. Compare the label
            wait with query_ttl, and raise query_ttl or lower the budget.

      - alert: StreamalLanguageModelFailing
        expr: |
          sum by (job, namespace, result) (increase(streamal_llm_calls_total{result!="label"}[1h]))
            > on (job, namespace) group_left ()
          2 + 0.2 * sum by (job, namespace) (increase(streamal_llm_calls_total[1h]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of the calls to the language model are {{ $labels.result }}."
          runbook: >-
            `streamal status` says why the latest call failed: often the key or the credit. Failed
            calls are made again. Unread replies cost budget, so make the guidelines and the
            classes' names plainer, or use a model that follows a JSON schema.

  - name: streamal-decisions
    rules:
      - alert: StreamalFallingBack
        expr: |
          sum by (job, namespace) (increase(streamal_decisions_total{decided_by="fallback"}[1h]))
            > 10 + 0.25 * sum by (job, namespace) (increase(streamal_decisions_total[1h]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of the decisions are fallbacks, which max_error does not cover.
          runbook: >-
            If examples wait for all of decision_timeout, the language model or the labelers are
            behind. If not, the model is confident of too few for the budgets: `streamal status`
            says what limits that share. Raise llm_budget, budget or max_error.

      - alert: StreamalDecisionsSlow
        expr: |
          sum by (job, namespace) (rate(streamal_decision_wait_seconds_sum[10m]))
            / sum by (job, namespace) (rate(streamal_decision_wait_seconds_count[10m])) > 5
            > 3 * sum by (job, namespace) (rate(streamal_decision_wait_seconds_sum[1d]))
            / sum by (job, namespace) (rate(streamal_decision_wait_seconds_count[1d]))
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Examples that are passed on wait far longer than usual for their decisions.
          runbook: >-
            If `streamal status` shows calls in line, raise llm_concurrency to the calls a second
            times the seconds that one takes. Otherwise look at the queue's age.

      - alert: StreamalErrorLimitBroken
        expr: |
          max by (job, namespace) (streamal_confident_error_ratio{bound="low"})
            > max by (job, namespace) (streamal_max_error_ratio)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The predictions that were marked confident are wrong more often than max_error.
          runbook: >-
            The cut-off rises by itself as audits are answered, so keep the queue answered. Look
            for drift and missing fields, and for a labeler whose audit answers are wrong.

  - name: streamal-quality
    rules:
      - alert: StreamalAccuracyDropped
        # The two intervals do not overlap, so a small sample's noise does not fire it.
        expr: |
          max by (job, namespace) (streamal_audit_accuracy_ratio{bound="high"})
            < max by (job, namespace) (avg_over_time(streamal_audit_accuracy_ratio{bound="low"}[7d]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Audited accuracy is clearly below the past week's.
          runbook: >-
            Look at recall by class, missing fields and drift. After a real change in the stream,
            a larger budget shortens the recovery. If one labeler's answers are wrong, take them
            back with `streamal retract --labeler NAME --since TIME`.

      - alert: StreamalErrorsDrifted
        expr: max by (job, namespace) (increase(streamal_drifts_total{source="errors"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: Errors on audit items have risen.
          runbook: >-
            The model adapts as answers arrive, so keep the queue answered. `streamal status`
            shows when it happened, and which fields moved if the inputs drifted too.

      - alert: StreamalNovelExamples
        expr: max by (job, namespace) (increase(streamal_novel_alerts_total[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: A new kind of example has appeared in the stream.
          runbook: >-
            The page and `GET /v1/new` group the novel examples. If a group needs a class of its
            own, add one and label its members. `streamal_novel_ratio` gives their share.

      - alert: StreamalFieldMissing
        expr: |
          max by (job, namespace, field) (streamal_field_missing_ratio)
            > 0.3 + max by (job, namespace, field) (avg_over_time(streamal_field_missing_ratio[1d]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The field {{ $labels.field }} is missing far more often than usual."
          runbook: >-
            A producer has probably dropped or renamed it, and the model now scores without it.
            `streamal inspect` shows how recent examples are read.

      - alert: StreamalAuditsUnanswered
        expr: max by (job, namespace) (streamal_audit_response_ratio) < 0.5
        for: 1d
        labels: {severity: info}
        annotations:
          summary: Under half of the audit items are answered.
          runbook: >-
            The quality figures hold only if the unanswered items are like the answered ones.
            Check that labelers do not skip the hard items, and that your labeling tool does not
            drop queries whose prediction is null.
