package recordbatch

import (
	"unsafe"

	"github.com/driftgate/driftgate/sources"
)

const (
	// Slabs are small enough that the unused end of a chunk's last one does not matter.
	slabBytes   = 32 << 10
	slabHeaders = 256

	recordOverhead = int(unsafe.Sizeof(sources.Record{}))
	headerOverhead = int(unsafe.Sizeof(sources.Header{}))
)

// slabs allocates for many records at a time. Each method takes how much more
// its caller expects to need, so that a small chunk gets a small slab.
type slabs struct {
	bytes   []byte           // used up to its length
	headers []sources.Header // all unused
}

func (s *slabs) copyBytes(b []byte, expected int) []byte {
	if len(b) > cap(s.bytes)-len(s.bytes) {
		s.bytes = make([]byte, 0, max(len(b), min(expected, slabBytes)))
	}
	s.bytes = append(s.bytes, b...)
	return s.bytes[len(s.bytes)-len(b):]
}

func (s *slabs) newHeaders(count, expected int) []sources.Header {
	if count > len(s.headers) {
		s.headers = make([]sources.Header, max(count, min(expected, slabHeaders)))
	}
	headers := s.headers[:count:count]
	s.headers = s.headers[count:]
	return headers
}
