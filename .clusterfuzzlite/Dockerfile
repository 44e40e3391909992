FROM gcr.io/oss-fuzz-base/base-builder-rust
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential cmake libclang-dev pkg-config zip \
    && rm -rf /var/lib/apt/lists/*
# The image's own toolchain may be older than the project needs. With no sanitizer, a stable one will do.
RUN rustup toolchain install 1.95.0 --profile minimal
ENV RUSTUP_TOOLCHAIN=1.95.0
COPY . $SRC/sidexit
WORKDIR $SRC/sidexit
COPY .clusterfuzzlite/build.sh $SRC/
