subdir('wireguard')
subdir('esp')
