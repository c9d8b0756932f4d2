---
ancestor: null
releases:
  0.1.0:
    release_date: "2026-12-25"
    changes:
      release_summary: The first release.
  0.2.0:
    release_date: "2026-12-31"
    changes:
      release_summary: >-
        Whole applications, Helm charts and the files of Argo Rollouts, Flagger and Kruise Rollouts. Commands, policy and
        output for daily work and for incidents. A result is checked before it is reported, and
        what applies to stable applies to the canary.
      major_changes:
        - "`rollout_workloads` releases several workloads as one group, with their Services' ports and what their pods need.
          `rollout_src` takes a folder or a kustomization, and `rollout_image` a list. A group's records are format 2."
        - "`rollout_helm` releases a chart's changed workloads, and then upgrades the Helm release without rolling them."
        - New playbooks are `pause`, `resume`, `retry`, `rollback`, `history` and `watch`. A paused release's record is
          format 2.
        - The record keeps 20 earlier releases, and `rollout_to` goes back to any of them. Backups of ConfigMaps and
          Secrets now stay until their release drops out of that history.
        - A policy ConfigMap holds a workload's default variables. One named `rollout-policy` applies to its namespace
          unless `rollout_policy` is `none`.
        - A provider may come from a Secret. Providers by `secret` or `service` are recorded with the release.
        - The watchdog runs the recorded checks of releases that wait or were interrupted, for `rollout_watch_for`.
        - "`rollout_windows` and `rollout_freezes` say when a release may start or advance."
        - "`rollout_notify` sends messages to Slack, Teams, Google Chat, Discord or a webhook."
        - A `query` check asks Datadog, New Relic, CloudWatch, Dynatrace, Loki, Elasticsearch, OpenSearch, Graphite,
          Alertmanager or external metrics. Prometheus gains range queries, and SigV4, OAuth2, Azure and Google logins.
        - With `rollout_soak`, checks go on after the promotion, and a failed one rolls back.
        - "`compare: latency`, `latency_p95`, the `logs` check and `rollout_load` are new, and so are the keys `condition`,
          `failure_condition`, `count`, `advisory`, `on_no_data`, `span` and `delay`."
        - A gate's checks now run for `rollout_pause` before it waits, or for 60 s. `compare` judges sides that are scraped
          at different moments. A PromQL note is no longer no data, and a partial result of VictoriaMetrics is.
        - The playbook `adopt` takes a live application over from Argo Rollouts, Flagger or Kruise Rollouts. The preflight
          no longer advises Flagger's `revertOnDeletion`, and refuses a Deployment whose traffic goes to Flagger's primary.
        - With `rollout_waves`, a waiting host holds the next wave, waves are spaced, and a failure rolls back the hosts
          that the run promoted.
        - The stdout callback `timeline` shows a release as one line for each step.
        - Every wait watches each side that has traffic, and a last look must agree with `promoted` or `aborted`.
        - The preflight sends a release's writes to the API server as dry runs, and checks ports and prerequisites.
        - Policies that select the workload or name its Service get twins for the canary. While a release has twins its
          record is format 2, which 0.1.0 refuses.
        - New routers drive OpenShift Routes, plain Traefik Ingresses, Contour, APISIX, F5 NGINX, TCPRoute, TLSRoute and
          IngressRouteTCP, and `rollout_router_kinds` describes any other that has weights. `sticky` works on Gateway API
          and Istio. A record that uses any of these is format 2.
        - The cluster, user and namespace are chosen as kubectl chooses them.
        - "`rollout_resource` runs an Argo Rollout, a Flagger Canary or a Kruise Rollout as it is, and the playbook `convert`
          turns one into variables and manifests."
        - A release is much faster against a distant cluster. Connections are kept between tasks, and reads are made side
          by side. `batch_partition` with `await_pods` false now waits only if it has pods to remove.
      minor_changes:
        - The `sequence` check is new, and so are the keys `samples`, `streak`, `background`, `no_data_limit` and
          `inconclusive_limit`. An `http` check can retry and judge text, a provider can take single keys `from_secret`, and
          a primary's autoscaler can differ from the original's.
        - New hooks are `pre_release`, `post_promote` and `on_abort`.
        - A cancelled run prints its next command, and with `rollout_on_cancel=abort` takes the traffic off.
          `rollout_on_wait=fail` fails a run that ends as `waiting`.
        - "`status` and `watchdog` take `rollout_namespace=*`. `status` shows the time left in a pause, and whether a run
          was interrupted."
        - Results gain `change`, `started`, `ended`, `run`, `pause_left`, `earlier` and `failures`. The last has the state
          and Events of failed pods, and with `rollout_logs` their last log lines.
        - "`--check --diff` opens with a diff of the pod template and the configuration."
        - The manual has a tutorial, guides, troubleshooting and a glossary. The examples gain a policy, a CronJob for the
          watchdog, and AWX job templates for the new playbooks.
        - New variables are `rollout_start_grace`, `rollout_metadata` and `rollout_canary_patch`.
        - The example Roles have new rules. Without them a run warns once and goes on, unless the canary would escape
          an access policy.
        - A restart of the same image is staged like any new version.
        - Routes that appear during a release, and releases whose record is lost, are found again.
      bugfixes:
        - A run that resumes a release refuses a plan value that differs from the recorded one. It used to ignore it.
        - A release that does not serve at its end is `failed`, with the reason `not_serving`.
        - An ALB keeps its login, rewrites and stickiness. Gateway API, nginx, Istio, Emissary, SMI and App Mesh follow
          their own rules more closely.
        - Two workloads in one rule can be released at the same time.
        - "`success_rate` counts gRPC errors in meshes, and is refused where the router cannot tell them."
        - A hook that names another workload no longer inherits the release's id.
