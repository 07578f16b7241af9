# promtool test rules deploy/prometheus/alerts.test.yml
# In each test, the alert must fire for the job `bad`, and not for the near miss in `good`.
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - name: StreamalDown
    interval: 1m
    input_series:
      - series: streamal_ready{job="bad"}
        values: 1x10 stale
      - series: streamal_ready{job="good", instance="scaled-away"}
        values: 1x10 stale
      - series: streamal_ready{job="good", instance="left"}
        values: 1x30
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalDown", alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertname="StreamalDown", alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalNotReady
    interval: 1m
    input_series:
      - series: streamal_ready{job="bad"}
        values: 0x20
      - series: streamal_ready{job="good"}
        values: 1x8 0x6 1x5
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalNotReady", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertname="StreamalNotReady", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalFallingBehind
    interval: 1m
    input_series:
      - series: streamal_examples_total{job="bad"}
        values: 0+600x40
      - series: streamal_consumer_lag_records{job="bad", topic="examples"}
        values: 5000+100x40
      - series: streamal_examples_total{job="good"}
        values: 0+600x40
      - series: streamal_consumer_lag_records{job="good", topic="examples"}
        values: 90000-100x40
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalFallingBehind", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalNoExamples
    interval: 1m
    input_series:
      - series: streamal_examples_total{job="bad"}
        values: 0+5x9 50x140
      - series: streamal_examples_total{job="good", instance="spare"}
        values: 0x150
      - series: streamal_examples_total{job="good", instance="busy"}
        values: 0+1x150
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalNoExamples", alertstate="firing"})
        eval_time: 100m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertname="StreamalNoExamples", alertstate="firing"})
        eval_time: 140m
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalDeadLetters
    interval: 1m
    input_series:
      - series: streamal_examples_total{job="bad"}
        values: 0x30
      - series: streamal_dead_letters_total{job="bad", cause="json"}
        values: 0+20x30
      - series: streamal_examples_total{job="good"}
        values: 0+1000x30
      - series: streamal_dead_letters_total{job="good", cause="json"}
        values: 0+9x30
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalDeadLetters", alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalModelFailing
    interval: 1m
    input_series:
      - series: streamal_examples_total{job="bad"}
        values: 0+1000x30
      - series: streamal_model_failures_total{job="bad"}
        values: 0+11x30
      - series: streamal_examples_total{job="good"}
        values: 0+1000x30
      - series: streamal_model_failures_total{job="good"}
        values: 0+9x30
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalModelFailing", alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalQueueFull
    interval: 1m
    input_series:
      - series: streamal_open_queries{job="bad"}
        values: 85x130
      - series: streamal_max_open_queries{job="bad"}
        values: 100x130
      - series: streamal_open_queries{job="good"}
        values: 75x130
      - series: streamal_max_open_queries{job="good"}
        values: 100x130
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalQueueFull", alertstate="firing"})
        eval_time: 1h
        exp_samples: []
      - expr: count by (job) (ALERTS{alertname="StreamalQueueFull", alertstate="firing"})
        eval_time: 125m
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalQueriesExpiring
    interval: 1m
    input_series:
      - series: streamal_queries_total{job="bad"}
        values: 0+10x130
      - series: streamal_expired_queries_total{job="bad"}
        values: 0+6x130
      - series: streamal_queries_total{job="good", instance="a"}
        values: 0+5x130
      - series: streamal_queries_total{job="good", instance="b"}
        values: 0+5x130
      - series: streamal_expired_queries_total{job="good", instance="a"}
        values: 0+4x130
      - series: streamal_expired_queries_total{job="good", instance="b"}
        values: 0+4x130
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalQueriesExpiring", alertstate="firing"})
        eval_time: 2h
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalAccuracyDropped
    interval: 1m
    input_series:
      - series: streamal_audit_accuracy_ratio{job="bad", bound="low"}
        values: 0.88x300 0.7x60
      - series: streamal_audit_accuracy_ratio{job="bad", bound="high"}
        values: 0.94x300 0.8x60
      - series: streamal_audit_accuracy_ratio{job="good", bound="low"}
        values: 0.88x300 0.7x60
      - series: streamal_audit_accuracy_ratio{job="good", bound="high"}
        values: 0.94x300 0.9x60
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalAccuracyDropped", alertstate="firing"})
        eval_time: 5h
        exp_samples: []
      - expr: count by (job) (ALERTS{alertname="StreamalAccuracyDropped", alertstate="firing"})
        eval_time: 6h
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalErrorsDrifted
    interval: 1m
    input_series:
      - series: streamal_drifts_total{job="bad", source="errors"}
        values: 0x10 1x90
      - series: streamal_drifts_total{job="good", source="inputs"}
        values: 0x10 1x90
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalErrorsDrifted", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{job="bad"}', value: 1}]
      - expr: count by (job) (ALERTS{alertname="StreamalErrorsDrifted", alertstate="firing"})
        eval_time: 90m
        exp_samples: []

  - name: StreamalNovelExamples
    interval: 1m
    input_series:
      - series: streamal_novel_alerts_total{job="bad"}
        values: 0x10 1x90
      - series: streamal_novel_alerts_total{job="good"}
        values: 1x100
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalNovelExamples", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalFieldMissing
    interval: 1m
    input_series:
      - series: streamal_field_missing_ratio{job="bad", field="amount"}
        values: 0x120 1x30
      - series: streamal_field_missing_ratio{job="good", field="coupon"}
        values: 0.9x150
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalFieldMissing", alertstate="firing"})
        eval_time: 145m
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalAuditsUnanswered
    interval: 5m
    input_series:
      - series: streamal_audit_response_ratio{job="bad"}
        values: 0.4x300
      - series: streamal_audit_response_ratio{job="good"}
        values: 0.4x100 0.6x200
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalAuditsUnanswered", alertstate="firing"})
        eval_time: 25h
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalLanguageModelFailing
    interval: 1m
    input_series:
      - series: streamal_llm_calls_total{job="bad", result="failed"}
        values: 0+2x60
      - series: streamal_llm_calls_total{job="good", result="unread"}
        values: 0+1x60
      - series: streamal_llm_calls_total{job="good", result="label"}
        values: 0+9x60
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalLanguageModelFailing", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalFallingBack
    interval: 1m
    input_series:
      - series: streamal_decisions_total{job="bad", decided_by="fallback"}
        values: 0+4x60
      - series: streamal_decisions_total{job="bad", decided_by="model"}
        values: 0+6x60
      - series: streamal_decisions_total{job="good", decided_by="fallback"}
        values: 0+2x60
      - series: streamal_decisions_total{job="good", decided_by="model"}
        values: 0+8x60
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalFallingBack", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalDecisionsSlow
    interval: 1m
    input_series:
      - series: streamal_decision_wait_seconds_sum{job="bad"}
        values: 0+10x300 3100+100x40
      - series: streamal_decision_wait_seconds_count{job="bad"}
        values: 0+10x341
      - series: streamal_decision_wait_seconds_sum{job="good"}
        values: 0+600x341
      - series: streamal_decision_wait_seconds_count{job="good"}
        values: 0+10x341
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalDecisionsSlow", alertstate="firing"})
        eval_time: 330m
        exp_samples: [{labels: '{job="bad"}', value: 1}]

  - name: StreamalErrorLimitBroken
    interval: 1m
    input_series:
      - series: streamal_confident_error_ratio{job="bad", bound="low"}
        values: 0.07x30
      - series: streamal_max_error_ratio{job="bad"}
        values: 0.05x30
      - series: streamal_confident_error_ratio{job="good", bound="low"}
        values: 0.03x30
      - series: streamal_confident_error_ratio{job="good", bound="estimate"}
        values: 0.06x30
      - series: streamal_max_error_ratio{job="good"}
        values: 0.05x30
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalErrorLimitBroken", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{job="bad"}', value: 1}]
