# `make help` lists the targets. docs/development.md explains them.

K8S_VERSION ?= 1.34
# End-to-end tests that run at once. Each has a control plane to itself, and mostly waits.
JOBS ?= 5

TOOLS := $(CURDIR)/.tools
KUBERNETES := $(TOOLS)/kubernetes-$(K8S_VERSION)
NODE_TOOLS := $(TOOLS)/node
RESEAT := target/debug/reseat
CHART_FILES := config/helm/reseat/files
BENCHES := $(patsubst %,--bench %,$(or $(BENCH),model shapes layout replace process nomination surges interception))

comma := ,
on_path = $(shell command -v $(1))
# The files to fetch for those of these programs that are not on PATH.
missing = $(foreach program,$(1),$(if $(call on_path,$(program)),,$(TOOLS)/bin/$(program)))

# Kubernetes on PATH is used as it is, unless a version was asked for.
ifneq ($(origin K8S_VERSION)$(strip $(call missing,kube-apiserver kube-controller-manager kube-scheduler kubectl)),file)
CONTROL_PLANE := $(KUBERNETES)/bin/kube-apiserver
export PATH := $(KUBERNETES)/bin:$(PATH)
endif
CONTROL_PLANE += $(call missing,etcd)
TEST_TOOLS := $(call missing,prometheus promtool helm lua geckodriver)
LINTERS := $(call missing,actionlint shellcheck luacheck lua-language-server)
export PATH := $(PATH):$(TOOLS)/bin

.PHONY: help build build-tests demo demo-up test test-unit test-e2e test-nodes test-slow test-install differential bench lint crds chart reference drift tools

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-14s%s\n", $$1, $$2}' Makefile

build: ## Build reseat and the demo, unoptimised
	cargo build --workspace

demo: build $(CONTROL_PLANE) ## Start a local control plane and watch a drain that nobody notices, and then a rebalancing
	@target/debug/demo

demo-up: build $(CONTROL_PLANE) ## The same, then leave the cluster up and print its KUBECONFIG
	@target/debug/demo --stay

build-tests: build
	cargo test --workspace --no-run --lib --bins --test suite

test: build-tests tools ## Run the unit and end-to-end tests side by side; ONLY=word runs those whose name contains the word
	@$(MAKE) --no-print-directory --keep-going --jobs=2 test-unit test-e2e

# The two halves of `test`. Cargo has nothing left to build, so it is kept from make's job server.
# At the lowest priority, the unit tests use the time that the end-to-end tests spend waiting, and do not slow them.
test-unit:
	@unset MAKEFLAGS MFLAGS; status=0; \
	for targets in '--lib --bins' --doc; do \
		nice -n 19 cargo test --workspace --no-fail-fast $$targets -- $(ONLY) || status=1; \
	done > target/unit-tests.log 2>&1; \
	cat target/unit-tests.log; exit $$status

test-e2e:
	@unset MAKEFLAGS MFLAGS; cargo test --workspace --test suite -- --test-threads=$(JOBS) $(ONLY)

# Cargo builds as the user, and starts the tests through the script that makes their namespaces, as root.
ifdef NODES_KUBECONFIG
export NODES_LOAD_IMAGE
NODES_RUNNER := "env", "NODES_KUBECONFIG=$(abspath $(NODES_KUBECONFIG))"
else
NODES_RUNNER := $(if $(filter 0,$(shell id -u)),,"sudo"$(comma)) "env", "PATH=$(PATH)", \
	"RESEAT_BIN=$(or $(RESEAT_BIN),$(RESEAT))", "NODES_LOGS=$(abspath $(NODES_LOGS))", \
	"$(CURDIR)/e2e/tests/nodes/sandbox", "run", "$(NODE_TOOLS)"
test-nodes: $(NODE_TOOLS)/usr/sbin/iptables
endif

test-nodes: build $(CONTROL_PLANE) $(call missing,helm) ## Send requests through moves on real kubelets; needs root, or NODES_KUBECONFIG
	cargo test --workspace --test nodes --config 'target."cfg(unix)".runner = [$(NODES_RUNNER)]' \
		-- --ignored --nocapture --test-threads=1 $(ONLY)

test-slow: build $(CONTROL_PLANE) ## Run the tests that take minutes, such as 1,000 moves among 50,000 pods
	cargo test --workspace --test suite -- --ignored faults::scale:: slow_stops::

test-install: build $(CONTROL_PLANE) ## Install from the package and from Git, outside the checkout, and test both binaries
	cargo test --workspace --test suite -- --ignored install::

differential: build $(CONTROL_PLANE) ## Compare thousands of predictions with the real scheduler's choices
	cargo test --workspace --test suite -- --ignored --nocapture --test-threads=1 differential::

bench: $(CONTROL_PLANE) $(call missing,time) ## Run the benchmarks; see docs/performance.md
	cargo build --release --workspace --all-features --bin reseat $(BENCHES)
	RESEAT_BIN=target/release/reseat cargo bench --workspace --all-features $(BENCHES) -- $(ONLY)

lint: $(LINTERS) ## Check formatting, and lint the Rust, the Lua, the shell scripts and the workflows
	cargo fmt --all --check
	actionlint
	shellcheck .ci/run e2e/tests/nodes/sandbox
	luacheck --quiet --std lua51 --read-globals obj -- config/argocd/health.lua
	lua-language-server --check config/argocd --checklevel Hint --logpath "$(TOOLS)/lua-log"
	cargo clippy --workspace --all-targets --all-features -- -D warnings

crds: build ## Write crds/ from the types, and copy it into the chart
	$(RESEAT) crds > crds/reseat.yaml
	@$(MAKE) --no-print-directory chart

# A chart can read nothing outside its folder. Helm warns about symbolic links, and Flux drops them.
chart: ## Copy what the chart shares with crds/ and config/ into its files/
	@rm -rf "$(CHART_FILES)" && mkdir "$(CHART_FILES)"
	@cp crds/reseat.yaml "$(CHART_FILES)/crds.yaml"
	@cp config/monitoring/alerts.yaml config/monitoring/dashboard.json "$(CHART_FILES)"
	@cp config/base/rbac.yaml "$(CHART_FILES)/operator-rbac.yaml"
	@cp config/tenants/rbac.yaml "$(CHART_FILES)/tenant-rbac.yaml"
	@cp config/steering/rbac.yaml "$(CHART_FILES)/steering-rbac.yaml"
	@cp config/components/surge/rbac.yaml "$(CHART_FILES)/surge-rbac.yaml"
	@cp config/components/nomination/rbac.yaml "$(CHART_FILES)/nomination-rbac.yaml"
	@cp config/admission/pods.yaml "$(CHART_FILES)/pods-policy.yaml"
	@cp config/components/nomination/admission/webhook.yaml "$(CHART_FILES)/webhook-policy.yaml"
	@cp config/components/interception/rbac.yaml "$(CHART_FILES)/interception-rbac.yaml"
	@cp config/components/interception/admission.yaml "$(CHART_FILES)/interception-policy.yaml"
	@cp config/components/replace-nodes/rbac.yaml "$(CHART_FILES)/placeholder-rbac.yaml"
	@cp config/components/replace-nodes/admission.yaml "$(CHART_FILES)/placeholder-policy.yaml"
	@cp config/components/replace-nodes/priority-class.yaml "$(CHART_FILES)/placeholder-class.yaml"

reference: build ## Write docs/reference.md from the types
	$(RESEAT) reference > docs/reference.md

drift: build ## Check that crds/, the chart's files/ and docs/reference.md are up to date
	$(RESEAT) crds | diff -u crds/reseat.yaml - || { echo "crds/ is out of date: run make crds"; exit 1; }
	@$(MAKE) --no-print-directory chart CHART_FILES=target/chart-files
	diff -ru $(CHART_FILES) target/chart-files || { echo "$(CHART_FILES) is out of date: run make chart"; exit 1; }
	$(RESEAT) reference | diff -u docs/reference.md - || { echo "docs/reference.md is out of date: run make reference"; exit 1; }

tools: $(CONTROL_PLANE) $(TEST_TOOLS) ## Fetch the programs that the tests need into .tools/, unless they are on PATH

# Installs conda-forge packages into a prefix.
define conda
	@command -v micromamba > /dev/null || { echo "micromamba is needed to fetch $(@F): install it with 'brew install micromamba', or see mamba.readthedocs.io"; exit 1; }
	micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$(1)" $(2)
	@mkdir -p "$(TOOLS)/bin"
endef

# The same, and links the named programs into .tools/bin.
define conda_programs
	$(call conda,$(1),$(2))
	@ln -sf $(foreach program,$(3),"$(1)/bin/$(program)") "$(TOOLS)/bin"
endef

$(KUBERNETES)/bin/kube-apiserver:
	$(call conda_programs,$(KUBERNETES),kubernetes-server=$(K8S_VERSION) kubernetes-client=$(K8S_VERSION),kube-apiserver kube-controller-manager kube-scheduler kubectl)

$(addprefix $(TOOLS)/bin/,etcd prometheus lua actionlint shellcheck lua-language-server time):
	$(call conda_programs,$(TOOLS)/$(@F),$(@F),$(@F))

$(TOOLS)/bin/helm:
	$(call conda_programs,$(TOOLS)/helm,kubernetes-helm,helm)

# On Linux, Firefox links to desktop libraries that its package does not bring and a server does not have.
FIREFOX := $(TOOLS)/firefox
ifeq ($(shell uname),Linux)
FIREFOX_LIBRARIES := gtk3 alsa-lib dbus xorg-libxcomposite xorg-libxcursor xorg-libxdamage xorg-libxi xorg-libxrandr
endif

$(TOOLS)/bin/geckodriver:
	$(call conda,$(FIREFOX),firefox geckodriver $(FIREFOX_LIBRARIES))
	@printf '#!/bin/sh\nLD_LIBRARY_PATH="%s/lib" exec "%s/bin/geckodriver" --binary "%s/bin/firefox" "$$@"\n' "$(FIREFOX)" "$(FIREFOX)" "$(FIREFOX)" > "$@"
	@chmod +x "$@"

# conda-forge has neither promtool nor luacheck, so they are unpacked from Debian's or Ubuntu's packages. apt gets
# package lists of its own, because a fresh machine has none, and updating the system's takes root.
APT_STATE := $(TOOLS)/apt
APT_OPTIONS := -o Dir::State::Lists="$(APT_STATE)/lists" -o Dir::Cache="$(APT_STATE)/cache" -o APT::Sandbox::User=$(shell id -un)

# Unpacks packages into .tools/PROGRAM. The first argument is the Homebrew formula to suggest on other systems.
define debian
	@command -v apt-get > /dev/null || { echo "$(@F) is needed: install it, as with 'brew install $(1)'"; exit 1; }
	@mkdir -p "$(APT_STATE)/lists/partial" "$(APT_STATE)/cache" "$(TOOLS)/bin" "$(TOOLS)/$(@F)"
	apt-get $(APT_OPTIONS) update -qq
	cd "$(TOOLS)/$(@F)" && apt-get $(APT_OPTIONS) download -qq $(2) && for package in *.deb; do dpkg-deb --extract "$$package" . && rm "$$package" || exit 1; done
endef

# Older releases have promtool inside the package prometheus.
$(TOOLS)/bin/promtool:
	$(call debian,prometheus,$$(apt-cache $(APT_OPTIONS) show promtool 2> /dev/null | grep -q '^Package' && echo promtool || echo prometheus))
	@ln -sf "$(TOOLS)/promtool/usr/bin/promtool" "$@"

$(TOOLS)/bin/luacheck:
	$(call debian,luacheck,lua-check lua-argparse lua-filesystem lua5.1)
	@usr="$(TOOLS)/luacheck/usr" && \
	printf '#!/bin/sh\nLUA_PATH="%s/?.lua;%s/?/init.lua" LUA_CPATH="%s/?.so" exec "%s/lua5.1" "%s/luacheck" "$$@"\n' \
		"$$usr/share/lua/5.1" "$$usr/share/lua/5.1" "$$(echo "$$usr"/lib/*/lua/5.1)" "$$usr/bin" "$$usr/bin" > "$@"
	@chmod +x "$@"

# What a node needs besides Kubernetes, with the libraries that this machine lacks. Installing the packages instead
# would start containerd as a service, or replace Docker's.
$(NODE_TOOLS)/usr/sbin/iptables:
	@command -v apt-get > /dev/null || { echo "real nodes need Debian or Ubuntu; elsewhere, set NODES_KUBECONFIG"; exit 1; }
	@mkdir -p "$(APT_STATE)/lists/partial" "$(APT_STATE)/cache" "$(NODE_TOOLS)/packages/partial"
	apt-get $(APT_OPTIONS) update -qq
	apt-get $(APT_OPTIONS) -o Dir::Cache::Archives="$(NODE_TOOLS)/packages" -o Debug::NoLocking=true install -qq \
		--download-only --reinstall --no-install-recommends containerd runc containernetworking-plugins iproute2 iptables
	cd "$(NODE_TOOLS)" && for package in packages/*.deb; do dpkg-deb --extract "$$package" . || exit 1; done && rm -r packages
	cd "$(@D)" && for name in ip6tables-save ip6tables-restore ip6tables iptables-save iptables-restore iptables; do \
		ln -sf xtables-nft-multi $$name || exit 1; done
