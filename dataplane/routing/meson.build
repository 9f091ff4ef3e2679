routing = declare_dependency(
  link_with: static_library('routing',
    'linux_copy.c', 'linux_routes.c', 'mirror.c', 'mirror_thread.c', 'neighbours.c', 'netlink.c',
    'next_hops.c', 'path_mtu.c', 'prefix_list.c', 'prefix_table.c', 'routes.c', 'solicitation.c',
    dependencies: [interfaces, dependency('libmnl'), dependency('threads')]),
  dependencies: interfaces)

route_edits = declare_dependency(
  link_with: static_library('route-edits', 'tests/route_edits.c', dependencies: routing),
  dependencies: routing)

foreach name : ['linux_copy', 'next_hops', 'prefix_table', 'routes', 'solicitation']
  test(name, executable('test-' + name, 'tests/test_' + name + '.c',
                        dependencies: [route_edits, cmocka, dependency('libmnl')]),
       timeout: 300)
endforeach
