---
ancestor: null
releases:
  0.1.0:
    release_date: "2026-12-25"
    changes:
      release_summary: The first release.
  0.2.0:
    release_date: "2026-12-29"
    changes:
      release_summary: A result is checked before it is reported, and what applies to stable applies to the canary.
      major_changes:
        - Every wait watches each side that has traffic, and a last look must agree with `promoted` or `aborted`.
        - The preflight sends a release's writes to the API server as dry runs, and checks ports and prerequisites.
        - Policies that select the workload or name its Service get twins for the canary. While a release has twins its
          record is format 2, which 0.1.0 refuses.
        - The cluster, user and namespace are chosen as kubectl chooses them.
      minor_changes:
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
