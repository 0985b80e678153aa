resources: [search.yaml]
