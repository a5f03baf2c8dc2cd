# `make help` lists the targets. docs/development.md explains them.

K8S_VERSION ?= 1.34
# Tests that run at once. An end-to-end test has a control plane of its own, and mostly waits.
JOBS ?= 4

TOOLS := $(CURDIR)/.tools
KUBERNETES := $(TOOLS)/kubernetes-$(K8S_VERSION)
RESEAT := target/debug/reseat

on_path = $(shell command -v $(1))
# The files to fetch for those of these programs that are not on PATH.
missing = $(foreach program,$(1),$(if $(call on_path,$(program)),,$(TOOLS)/bin/$(program)))

# Kubernetes on PATH is used as it is, unless a version was asked for.
ifneq ($(origin K8S_VERSION)$(strip $(call missing,kube-apiserver kube-controller-manager kube-scheduler kubectl)),file)
CONTROL_PLANE := $(KUBERNETES)/bin/kube-apiserver
export PATH := $(KUBERNETES)/bin:$(PATH)
endif
CONTROL_PLANE += $(call missing,etcd)
TEST_TOOLS := $(call missing,prometheus promtool helm lua)
LINTERS := $(call missing,actionlint lua-language-server)
export PATH := $(PATH):$(TOOLS)/bin

.PHONY: help build demo demo-up test test-install differential bench lint crds reference drift tools

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-14s%s\n", $$1, $$2}' Makefile

build: ## Build reseat and the demo, unoptimised
	cargo build --workspace

demo: build $(CONTROL_PLANE) ## Start a local control plane with an unbalanced cluster, and watch reseat rebalance it
	@target/debug/demo

demo-up: build $(CONTROL_PLANE) ## The same, then leave the cluster up and print its KUBECONFIG
	@target/debug/demo --stay

test: build tools ## Run every test; ONLY=word runs those whose name contains the word
	cargo test --workspace --no-fail-fast -- --test-threads=$(JOBS) $(ONLY)

test-install: build $(CONTROL_PLANE) ## Install from the package and from Git, outside the checkout, and test both binaries
	cargo test --workspace --test suite -- --ignored install::

differential: build $(CONTROL_PLANE) ## Compare thousands of predictions with the real scheduler's choices
	cargo test --workspace --test suite -- --ignored --nocapture --test-threads=1 differential::

bench: $(CONTROL_PLANE) $(call missing,time) ## Run the benchmarks; see docs/performance.md
	cargo build --release --workspace --all-features --bin reseat --bench model --bench process
	RESEAT_BIN=target/release/reseat cargo bench --workspace --all-features $(patsubst %,--bench %,$(or $(BENCH),model process)) -- $(ONLY)

lint: $(LINTERS) ## Check formatting, and run clippy and the linters of the Lua and the workflows
	cargo fmt --all --check
	actionlint
	luacheck --quiet --std lua51 --read-globals obj -- config/argocd/health.lua
	lua-language-server --check config/argocd --checklevel Hint --logpath "$(TOOLS)/lua-log"
	cargo clippy --workspace --all-targets --all-features -- -D warnings

crds: build ## Write crds/ from the types
	$(RESEAT) crds > crds/reseat.yaml

reference: build ## Write docs/reference.md from the types
	$(RESEAT) reference > docs/reference.md

drift: build ## Check that crds/ and docs/reference.md are up to date
	$(RESEAT) crds | diff -u crds/reseat.yaml - || { echo "crds/ is out of date: run make crds"; exit 1; }
	$(RESEAT) reference | diff -u docs/reference.md - || { echo "docs/reference.md is out of date: run make reference"; exit 1; }

tools: $(CONTROL_PLANE) $(TEST_TOOLS) ## Fetch the programs that are not on PATH into .tools/

# Installs conda-forge packages into a prefix, and links the named programs into .tools/bin.
define conda
	@command -v micromamba > /dev/null || { echo "micromamba is needed to fetch $(2): install it with 'brew install micromamba', or see mamba.readthedocs.io"; exit 1; }
	micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$(1)" $(2)
	@mkdir -p "$(TOOLS)/bin" && ln -sf $(foreach program,$(3),"$(1)/bin/$(program)") "$(TOOLS)/bin"
endef

$(KUBERNETES)/bin/kube-apiserver:
	$(call conda,$(KUBERNETES),kubernetes-server=$(K8S_VERSION) kubernetes-client=$(K8S_VERSION),kube-apiserver kube-controller-manager kube-scheduler kubectl)

$(TOOLS)/bin/etcd $(TOOLS)/bin/prometheus $(TOOLS)/bin/lua $(TOOLS)/bin/actionlint $(TOOLS)/bin/lua-language-server $(TOOLS)/bin/time:
	$(call conda,$(TOOLS)/$(@F),$(@F),$(@F))

$(TOOLS)/bin/helm:
	$(call conda,$(TOOLS)/helm,kubernetes-helm,helm)

# conda-forge's Prometheus comes without promtool. Debian's is unpacked, since installing it would start a service.
$(TOOLS)/bin/promtool:
	@command -v apt-get > /dev/null || { echo "promtool is needed: install Prometheus, as with 'brew install prometheus'"; exit 1; }
	@mkdir -p "$(TOOLS)/bin" "$(TOOLS)/promtool"
	cd "$(TOOLS)/promtool" && apt-get download -qq $$(apt-cache show promtool 2> /dev/null | grep -q '^Package' && echo promtool || echo prometheus) && dpkg-deb --extract *.deb . && rm *.deb
	@ln -sf "$(TOOLS)/promtool/usr/bin/promtool" "$@"
