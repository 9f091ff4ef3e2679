routing = declare_dependency(
  link_with: static_library('routing',
    'address.c', 'icmp.c', 'interface.c', 'ip.c', 'mirror.c', 'mss.c', 'neighbours.c', 'netlink.c',
    'outside.c', 'path_mtu.c', 'prefix_list.c', 'prefix_table.c', 'routes.c', 'solicitation.c',
    'sources.c',
    dependencies: [base, dependency('libmnl')]),
  dependencies: base)

foreach name : ['prefix_table', 'routes', 'sources', 'ip', 'solicitation']
  test(name, executable('test-' + name, 'tests/test_' + name + '.c',
                        dependencies: [routing, cmocka]),
       timeout: 300)
endforeach
