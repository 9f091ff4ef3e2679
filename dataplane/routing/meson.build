routing = declare_dependency(
  link_with: static_library('routing',
    'mirror.c', 'neighbours.c', 'netlink.c', 'path_mtu.c', 'prefix_list.c', 'prefix_table.c',
    'routes.c', 'solicitation.c',
    dependencies: [interfaces, dependency('libmnl')]),
  dependencies: interfaces)

foreach name : ['prefix_table', 'routes', 'solicitation']
  test(name, executable('test-' + name, 'tests/test_' + name + '.c',
                        dependencies: [routing, cmocka]),
       timeout: 300)
endforeach
