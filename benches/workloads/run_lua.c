// Runs a Lua script.
#include "lauxlib.h"
#include "lualib.h"

int main(int argc, char **argv) {
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  lua_newtable(state);
  lua_setglobal(state, "arg");
  return argc != 2 || luaL_dofile(state, argv[1]);
}
