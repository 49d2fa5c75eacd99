// tls_peer.go server|client|client2|load PORT...: tls_peer.py's asyncio roles, in Go. client2 speaks HTTP/2.
package main

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// Servers often wrap their connections, to count or limit them.
type wrapped struct {
	net.Conn
	number int
}

type wrappedLater struct {
	number int
	net.Conn
}

type wrapping struct {
	net.Listener
	accepted int
}

func (listener *wrapping) Accept() (net.Conn, error) {
	connection, err := listener.Listener.Accept()
	listener.accepted++
	switch listener.accepted % 3 {
	case 1:
		return &wrapped{wrapped{connection, 1}, 2}, err
	case 2:
		return &wrappedLater{1, connection}, err
	}
	return connection, err
}

func serve(ports []string) {
	for _, port := range ports {
		port := port
		status, _ := strconv.Atoi(port[len(port)-3:])
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		must(err)
		server := http.Server{Handler: http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			if len(body) == 0 {
				body = []byte("secret of " + port)
			}
			writer.WriteHeader(status)
			writer.Write(body)
		})}
		go func() { must(server.ServeTLS(&wrapping{listener, 0}, "cert.pem", "key.pem")) }()
	}
	fmt.Println("listening")
	select {}
}

func newClient(http2 bool) *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		ForceAttemptHTTP2: http2}}
}

func post(client *http.Client, port string, size int) {
	response, err := client.Post("https://127.0.0.1:"+port+"/port-"+port, "text/plain",
		strings.NewReader(strings.Repeat("x", size)))
	must(err)
	count, err := io.Copy(io.Discard, response.Body)
	must(err)
	if size > 0 && count != int64(size) {
		panic("the body came back changed")
	}
	response.Body.Close()
}

func call(ports []string, http2 bool) {
	clients := []*http.Client{newClient(http2), newClient(http2), newClient(http2), newClient(http2)}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("done") {
		words := strings.Fields(lines.Text())
		times, _ := strconv.Atoi(words[0])
		size, _ := strconv.Atoi(words[1])
		var group sync.WaitGroup
		for _, client := range clients {
			group.Add(1)
			go func(client *http.Client) {
				defer group.Done()
				for count := 0; count < times; count++ {
					for _, port := range ports {
						post(client, port, size)
					}
					if len(words) > 2 {
						client.CloseIdleConnections()
					}
				}
			}(client)
		}
		group.Wait()
	}
}

// Calls until standard input ends, and answers each line once 200 more calls are done.
func load(port string) {
	var calls int64
	for index := 0; index < 4; index++ {
		go func(client *http.Client) {
			for atomic.AddInt64(&calls, 1) < 1000000 {
				post(client, port, 100)
			}
		}(newClient(index%2 == 0))
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("done") {
		for goal := atomic.LoadInt64(&calls) + 200; atomic.LoadInt64(&calls) < goal; {
			runtime.GC()
		}
	}
}

func main() {
	// Each collection may shrink, and so move, the stacks.
	debug.SetGCPercent(10)
	switch role := os.Args[1]; role {
	case "server":
		serve(os.Args[2:])
	case "load":
		load(os.Args[2])
	default:
		call(os.Args[2:], role == "client2")
	}
}
