# Builds the relocatable archive, build/thunkrt-VERSION-linux-MACHINE.tar.gz.
build thunkrt thunkrt_command
cpack --config build/CPackConfig.cmake -B build >&2
