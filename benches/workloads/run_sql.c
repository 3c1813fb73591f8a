// Runs a file of SQL against a database in memory.
#include <stdio.h>
#include "sqlite3.h"

static int print(void *unused, int columns, char **values, char **names) {
  return printf("%s\n", values[0] ? values[0] : "") < 0;
}

int main(int argc, char **argv) {
  static char sql[1 << 16];
  sqlite3 *database;
  FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
  if (!file || !fread(sql, 1, sizeof sql - 1, file) || sqlite3_open(":memory:", &database)) return 2;
  return sqlite3_exec(database, sql, print, NULL, NULL);
}
