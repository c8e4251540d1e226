PREFIX ?= /usr/local
CARGO ?= cargo

RELEASE = $(or $(CARGO_TARGET_DIR),target)/release
PLUGINS = cpu cuda
FEATURES = proofrack/filecoin
VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
DIST = proofrack-$(VERSION)-$(shell uname -m)-linux

.PHONY: build demo test test-full lint kernels header install dist

build:
	$(CARGO) build --release --locked -p proofrack --features "$(FEATURES)" $(PLUGINS:%=-p proofrack-%-plugin)

# It does without the Filecoin crates, which take minutes to build.
demo: FEATURES =
demo: build
	"$(RELEASE)/proofrack" demo

# The tests load shared libraries and run the binary, which `cargo test` alone would not build.
test:
	$(CARGO) build --locked --workspace
	$(CARGO) test --locked --workspace

test-full:
	$(CARGO) build --locked --workspace
	$(CARGO) test --locked --workspace -- --include-ignored

lint:
	$(CARGO) fmt --all --check
	$(CARGO) fmt --check --manifest-path backends/supraseal/Cargo.toml
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings

# Compiles every kernel for each target, with warnings as errors. It needs nvcc and no GPU.
kernels: $(foreach arch,80 90,$(foreach curve,bls12_381 bn254,$(foreach part,scalar g1 g2,kernel-$(arch)-$(curve)-$(part))))
	$(NVCC_CHECK) -arch=sm_90 cuda/bench/arithmetic.cu

NVCC_CHECK = $(or $(NVCC),nvcc) -std=c++17 -Werror all-warnings -cubin -o /dev/null
kernel_word = $(word $(1),$(subst -, ,$*))

kernel-%:
	$(NVCC_CHECK) -arch=sm_$(call kernel_word,1) -DCURVE=$(call kernel_word,2) -DGROUP=$(call kernel_word,3) \
		cuda/$(if $(filter %-scalar,$*),scalar,group).cu

# Rewrites plugin-api/include/proofrack.h from the Rust types.
header:
	PROOFRACK_WRITE_HEADER=1 $(CARGO) test --locked --workspace --test header

# The binary finds its plugins in ../lib/proofrack, so the tree can be moved.
define install-into
	install -D -m 755 -t "$(1)/bin" "$(RELEASE)/proofrack"
	install -D -m 755 -t "$(1)/lib/proofrack" $(PLUGINS:%="$(RELEASE)/libproofrack_%.so")
	install -D -m 644 -t "$(1)/share/proofrack" config/*
	install -D -m 644 -t "$(1)/share/doc/proofrack" README.md LICENSE-APACHE LICENSE-MIT
	install -D -m 644 -t "$(1)/include" plugin-api/include/proofrack.h
	install -D -m 644 -t "$(1)/share/proofrack/example-c" $(addprefix backends/example-c/,Makefile README.md *.[ch])
	cp -R docs "$(1)/share/doc/proofrack"
endef

install: build
	$(call install-into,$(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX)))

dist: build
	rm -rf dist/$(DIST)
	$(call install-into,dist/$(DIST))
	tar -C dist --owner=0 --group=0 --sort=name -czf dist/$(DIST).tar.gz $(DIST)
	rm -rf dist/$(DIST)
