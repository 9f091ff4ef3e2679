interfaces = declare_dependency(
  link_with: static_library('interfaces', 'interface.c', 'port.c', 'trunk.c',
                            dependencies: [net, devices]),
  dependencies: [net, devices])
