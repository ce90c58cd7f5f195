.DEFAULT_GOAL := help
.PHONY: help demo playground test cargo-test lint alerts deny generate model bench fuzz binary image e2e

IMAGE ?= trellis:dev
BUILDER ?= docker
# Cluster tests mostly wait, so more of them run at once than there are cores.
TEST_THREADS ?= 4
FUZZ_SECONDS ?= 60
MODEL_SEEDS ?= 2 3 4 5
MODEL_STEPS ?= 200

host = $(shell rustc -vV | sed -n 's/^host: //p')
target_dir = $(or $(CARGO_TARGET_DIR),target)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "make %-11s %s\n", $$1, $$2}' Makefile

demo: ## Show Trellis on a throwaway control plane. KEEP=1 leaves it up
	@scripts/programs >/dev/null
	cargo build --locked
	@KEEP='$(KEEP)' scripts/playground '$(target_dir)/debug/trellis' '$(CURDIR)/scripts/demo'

playground: ## Open a shell on an empty throwaway control plane, for the tutorials
	@scripts/programs >/dev/null
	cargo build --locked
	@scripts/playground '$(target_dir)/debug/trellis'

test: lint cargo-test ## Run the linters, the drift checks and every test that needs no nodes

cargo-test: ## Run the tests alone
	@scripts/programs >/dev/null
	cargo test --locked --no-fail-fast -- --test-threads=$(TEST_THREADS)

lint: ## Check Rust, scripts, workflows and the chart
	cargo fmt --check
	cargo clippy --locked --all-targets --test e2e -- -D warnings
	PATH="$$(scripts/programs linters)" && shellcheck scripts/* .ci/run certs/generate && actionlint .github/workflows/*
	PATH="$$(scripts/programs)" && helm lint --strict --kube-version 1.34.0 charts/trellis

alerts: ## Test the alert rules. Needs promtool
	promtool test rules tests/alerts.yaml

deny: ## Check the dependencies' licences, sources and duplicates. Needs cargo-deny
	cargo deny --locked check bans licenses sources

generate: ## Rewrite the CRDs, schemas, the chart's table, reference pages and snapshots
	UPDATE_GENERATED=1 cargo test --locked --lib generated
	UPDATE_GENERATED=1 cargo test --locked --test cluster --test offline -- the_values_schema snapshot the_schemas

model: ## Check the invariants over long random sequences: MODEL_STEPS steps for each of MODEL_SEEDS
	@scripts/programs >/dev/null
	set -e; for seed in $(MODEL_SEEDS); do \
		TRELLIS_SEED=$$seed TRELLIS_STEPS=$(MODEL_STEPS) cargo test --locked --test cluster lifecycle::model; \
	done

bench: ## Run the benchmarks
	cargo bench --locked --bench ratios

# cargo-fuzz needs nightly flags, which RUSTC_BOOTSTRAP allows on the stable compiler.
fuzz: ## Run each fuzz target for FUZZ_SECONDS. Needs cargo-fuzz
	set -e; targets=$$(cargo fuzz list); for target in $$targets; do \
		mkdir -p "fuzz/corpus/$$target"; \
		RUSTC_BOOTSTRAP=1 cargo fuzz run --sanitizer none "$$target" "fuzz/corpus/$$target" "fuzz/seeds/$$target" \
			-- -max_total_time=$(FUZZ_SECONDS); \
	done

# With --target, the flag does not reach procedural macros, which cannot be static.
binary: ## Build a static Linux binary as dist/trellis
	RUSTFLAGS='-C target-feature=+crt-static' cargo build --locked --release --target $(host)
	install -D '$(target_dir)/$(host)/release/trellis' dist/trellis

image: binary ## Build IMAGE around that binary, with BUILDER (docker, podman or buildah)
	$(BUILDER) build --build-arg BINARY=prebuilt --tag '$(IMAGE)' .

e2e: ## Test IMAGE in real pods, on the disposable cluster of E2E_KUBECONFIG
	@test -n '$(E2E_KUBECONFIG)' || { echo 'Set E2E_KUBECONFIG to a disposable cluster that can run IMAGE.' >&2; exit 2; }
	E2E_KUBECONFIG='$(abspath $(E2E_KUBECONFIG))' E2E_IMAGE='$(IMAGE)' cargo test --locked --test e2e -- --nocapture \
		$(if $(E2E_EARLIER_CHART),--include-ignored)
