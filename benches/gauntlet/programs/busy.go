// Goroutines, garbage, a recovered fault and a child process.
package main

import (
	"fmt"
	"os/exec"
	"sort"
)

func fault() (recovered any) {
	defer func() { recovered = recover() }()
	var nowhere *int
	return *nowhere
}

func main() {
	sums := make(chan uint32)
	for worker := 0; worker < 20; worker++ {
		go func(total uint32) {
			for turn := 0; turn < 1000; turn++ {
				data := make([]byte, 16384)
				data[turn] = byte(total)
				sort.Slice(data[:500], func(a, b int) bool { return data[a] > data[b] })
				total += sum(data)
			}
			sums <- total
		}(uint32(worker))
	}
	total := uint32(0)
	for worker := 0; worker < 20; worker++ {
		total += <-sums
	}
	said, failure := exec.Command("echo", "child").Output()
	fmt.Println(total, fault(), string(said), failure)
}
