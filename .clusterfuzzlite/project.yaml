# build.sh uses no sanitizer, whichever is asked for, so the workflow turns off `bad-build-check`.
language: rust
