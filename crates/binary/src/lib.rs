//! ELF, DWARF, symbols and call frame information. Nothing here runs a program.
