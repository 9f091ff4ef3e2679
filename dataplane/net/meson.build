net = declare_dependency(
  link_with: static_library('net', 'address.c', 'icmp.c', 'ip.c', 'mss.c', dependencies: base),
  dependencies: base)

foreach name : ['ip', 'replay']
  test(name, executable('test-' + name, 'tests/test_' + name + '.c', dependencies: [net, cmocka]),
       timeout: 300)
endforeach
