package index

import (
	"fmt"
	"runtime"
	"syscall"
	"unsafe"
)

// largeBlock is the number of slots from which a shard lies outside Go's heap. There
// the collector would let garbage grow by half the index's size, or more, on top of it.
const largeBlock = 32 << 10

// block is zeroed slots. They are valid for as long as the block is reachable, until it is freed.
type block struct {
	slots   []uint64
	mapped  []byte
	cleanup runtime.Cleanup
}

func newBlock(slots int) (b *block, err error) {
	if slots < largeBlock {
		return &block{slots: make([]uint64, slots)}, nil
	}
	b = &block{}
	if b.mapped, err = syscall.Mmap(-1, 0, 8*slots, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE); err != nil {
		return nil, fmt.Errorf("the index of keys needs more memory: %w", err)
	}
	b.slots, b.cleanup = unsafe.Slice((*uint64)(unsafe.Pointer(&b.mapped[0])), slots), runtime.AddCleanup(b, unmap, b.mapped)
	return b, nil
}

func unmap(mapped []byte) { _ = syscall.Munmap(mapped) } // It fails only for what was never mapped.

func (b *block) free() {
	if b != nil && b.mapped != nil {
		b.cleanup.Stop()
		unmap(b.mapped)
	}
}
