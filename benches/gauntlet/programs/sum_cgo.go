package main

// #cgo LDFLAGS: -lz
// #include <zlib.h>
import "C"

func sum(data []byte) uint32 { return uint32(C.adler32(1, (*C.Bytef)(&data[0]), C.uInt(len(data)))) }
