rules:
  idiomatic:
    # A folder bears its rule's name, which has dashes where the package has underscores.
    directory-package-mismatch: {level: ignore}
    # The scanner generates the entry point from the rules that are switched on.
    no-defined-entrypoint: {level: ignore}
  style:
    # An else chain reads as the order of precedence that it is.
    default-over-else: {level: ignore}
  performance:
    # A test's helper is a test context too.
    with-outside-test-context: {level: error, ignore: {files: ["*_test.rego"]}}
