policy = declare_dependency(
  link_with: static_library('policy', 'outside.c', 'sources.c', dependencies: routing),
  dependencies: routing)

test('sources', executable('test-sources', 'tests/test_sources.c',
                           dependencies: [policy, route_edits, cmocka]),
     timeout: 300)
