package read

import "sync"

// Together runs reads at once, so that they cost one round trip, and waits for all.
func Together(reads ...func()) {
	var wg sync.WaitGroup
	for _, read := range reads {
		wg.Go(read)
	}
	wg.Wait()
}
