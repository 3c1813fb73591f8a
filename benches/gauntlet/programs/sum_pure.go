package main

import "hash/adler32"

func sum(data []byte) uint32 { return adler32.Checksum(data) }
