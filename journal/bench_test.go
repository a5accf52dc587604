package journal_test

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"aegis/journal"
	"aegis/journal/receipt"
)

// bytesWritten is what this process has sent towards storage, as the kernel counts it.
func bytesWritten(b *testing.B) (n int64) {
	_, rest, _ := strings.Cut(string(contentOf(b, "/proc/self/io")), "\nwrite_bytes:")
	_, err := fmt.Sscan(rest, &n)
	check(b, err)
	return n
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// BenchmarkAppend is the gate's hot path: a batch, its sync and signature, and a proof for each record.
func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{1, 16, 256} {
		b.Run(fmt.Sprint("batch=", size), func(b *testing.B) {
			r := newRobot(b)
			j := r.create()
			batches := make([]journal.Batch, 8192/size) // more than the compressor remembers
			for i := range batches {
				batches[i] = r.batch(size)
				batches[i].Receipts = true
			}
			before := bytesWritten(b)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				c, err := j.Append(batches[i%len(batches)])
				for k := 0; k < size && err == nil; k++ {
					_, err = c.Proof(k)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
			records := float64(b.N * size)
			b.ReportMetric(records/b.Elapsed().Seconds(), "records/s")
			b.ReportMetric(float64(bytesWritten(b)-before)/records, "written-B/record")
		})
	}
}

// BenchmarkStored gives the size of a rover command, with a checkpoint for each second's worth.
func BenchmarkStored(b *testing.B) {
	for _, load := range []struct{ perSecond, batch int }{{10, 1}, {12800, 128}} {
		b.Run(fmt.Sprint("rate=", load.perSecond), func(b *testing.B) {
			r := newRobot(b)
			j := r.create()
			empty := folderBytes(b, r.options.Dir)
			for b.Loop() {
				for range load.perSecond / load.batch {
					r.append(j, r.batch(load.batch))
				}
				check(b, j.Checkpoint())
			}
			check(b, j.Close())
			b.ReportMetric(float64(folderBytes(b, r.options.Dir)-empty)/float64(r.lastID), "stored-B/record")
		})
	}
}

// BenchmarkLongService takes a few minutes, and 1.2 GB of disk.
func BenchmarkLongService(b *testing.B) {
	r := newRobot(b)
	check(b, r.create().Close())
	for _, records := range []uint64{10_000, 1_000_000, 10_000_000} {
		b.Run(fmt.Sprint("records=", records), func(b *testing.B) {
			j := r.open()
			for r.lastID < records {
				r.append(j, r.batch(250))
			}
			r.stop(j)
			b.Run("open", func(b *testing.B) { benchmarkOpen(b, r) })
			for name, job := range map[string]func(*journal.Reader) error{
				"verify": func(reader *journal.Reader) error { return second(reader.Verify(ctx, journal.Checks{})) },
				"export": func(reader *journal.Reader) error { return second(reader.Export(ctx, io.Discard, journal.Filter{})) },
				"proof":  func(reader *journal.Reader) error { return second(reader.Proof(ctx, records/2)) },
				"search": func(reader *journal.Reader) error {
					for _, err := range reader.Records(ctx, journal.Filter{Kinds: []receipt.Kind{receipt.KindHalt}}) {
						return err
					}
					return nil
				},
			} {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						check(b, job(read(b, r.public())))
					}
				})
			}
		})
	}
}

func benchmarkOpen(b *testing.B, r *robot) {
	for b.Loop() {
		j, err := journal.Open(ctx, r.options)
		check(b, err)
		check(b, j.Close())
	}
	before := liveHeap()
	j := r.open()
	b.ReportMetric(float64(liveHeap()-before), "heap-B")
	check(b, j.Close())
}
