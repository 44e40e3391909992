# build.sh uses no sanitizer, whichever is asked for, so turn off the builder's `bad-build-check`.
language: rust
