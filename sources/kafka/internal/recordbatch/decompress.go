package recordbatch

import (
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxBatchBytes bounds a producer's batch once it is decompressed.
// The decompressor's buffer grows by doubling, so a power of two would cost twice the memory.
const maxBatchBytes = 100 << 20

// decompressor is taken from a client that never connects, since franz-go bounds no other.
var decompressor = sync.OnceValue(func() kgo.Decompressor {
	client, _ := kgo.NewClient(kgo.MaxDecompressBatchBytes(maxBatchBytes), kgo.DisableClientMetrics()) // The options are valid.
	defer client.Close()
	return client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
})

func decompress(batch *kmsg.RecordBatch) ([]byte, error) {
	body, err := decompressor().Decompress(batch.Records, codecOf(batch))
	if errors.Is(err, kgo.ErrMaxDecompress) {
		return nil, fmt.Errorf("it is larger than %d MiB once decompressed; to give it up, delete the partition's records before offset %d and resume with --accept-gap", maxBatchBytes>>20, endOf(batch))
	}
	if err != nil {
		return nil, fmt.Errorf("decompress: %w", err)
	}
	return body, nil
}
