// A service with net/http/pprof, and something for each kind of profile. Each argument adds a trait or a listener:
// `rates`, `timeout`, `fork`, or KIND=ADDRESS. Listeners that are not pprof's print what they are sent.
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	_ "net/http/pprof"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

const reusePort = 15

var kept [][]byte
var sink int

func inlined(n int) int { return n * n % 1000003 }

//go:noinline
func pricing() {
	for {
		for end := time.Now().Add(5 * time.Millisecond); time.Now().Before(end); {
			for i := 0; i < 100000; i++ {
				sink = inlined(sink + i)
			}
		}
		time.Sleep(5 * time.Millisecond)
	}
}

//go:noinline
func remember() { kept = append(kept, make([]byte, 32<<20)) }

func parked() { time.Sleep(time.Hour) }

func hold(gate *sync.Mutex, rounds int) {
	var done sync.WaitGroup
	for i := 0; i < 3; i++ {
		done.Add(1)
		go func() {
			if rounds < 100 {
				early(gate, rounds)
			} else {
				ledger(gate, rounds)
			}
			done.Done()
		}()
	}
	done.Wait()
}

func contend(gate *sync.Mutex, rounds int) {
	for ; rounds > 0; rounds-- {
		gate.Lock()
		time.Sleep(2 * time.Millisecond)
		gate.Unlock()
	}
}

func early(gate *sync.Mutex, rounds int)  { contend(gate, rounds) }
func ledger(gate *sync.Mutex, rounds int) { contend(gate, rounds) }

func listen(address string) net.Listener {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, reusePort, 1) })
	}}
	listener, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		panic(err)
	}
	return listener
}

func greet(listener net.Listener, greeting string) {
	for {
		connection, _ := listener.Accept()
		connection.Write([]byte(greeting))
		length, _ := connection.Read(make([]byte, 1000))
		fmt.Println(listener.Addr(), "got", length)
		connection.Close()
	}
}

func misbehave(w http.ResponseWriter, r *http.Request) {
	switch {
	case strings.HasPrefix(r.URL.Path, "/bomb/"):
		zipper := gzip.NewWriter(w)
		zipper.Write(bytes.Repeat([]byte{0}, 65<<20))
		zipper.Close()
	case strings.HasPrefix(r.URL.Path, "/moved/"):
		http.Redirect(w, r, "/debug/pprof/heap", http.StatusFound)
	case strings.HasPrefix(r.URL.Path, "/stuck/"):
		time.Sleep(time.Hour)
	default:
		http.Error(w, "a secret", http.StatusInternalServerError)
	}
}

func main() {
	server := &http.Server{}
	var last net.Listener
	http.HandleFunc("/", misbehave)
	for _, argument := range os.Args[1:] {
		switch kind, address, _ := strings.Cut(argument, "="); kind {
		case "rates":
			runtime.SetBlockProfileRate(1)
			runtime.SetMutexProfileFraction(1)
			hold(&sync.Mutex{}, 10)
			go hold(&sync.Mutex{}, 1<<30)
			go pricing()
		case "timeout":
			server.WriteTimeout = 2 * time.Second
		case "fork":
			file, _ := last.(*net.TCPListener).File()
			child := exec.Command("sleep", "60")
			child.ExtraFiles = []*os.File{file}
			child.Start()
		case "pprof":
			last = listen(address)
			go server.Serve(last)
		case "tls":
			(&httptest.Server{Listener: listen(address), Config: &http.Server{Handler: http.DefaultServeMux}}).StartTLS()
		case "web":
			go http.Serve(listen(address), http.HandlerFunc(misbehave))
		case "greets":
			go greet(listen(address), "hello\n")
		case "mute":
			go greet(listen(address), "")
		}
	}
	remember()
	for i := 0; i < 100; i++ {
		go parked()
	}
	fmt.Println("ready")
	parked()
}
