// front client|sockets: calls through net/http's client, or as a database driver does, on a pool of four sockets.
package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"
)

func drain(answer *http.Response, failure error) {
	if failure != nil {
		panic(failure)
	}
	io.Copy(io.Discard, answer.Body)
	answer.Body.Close()
}

func withOwnSockets() func(string) {
	pool := make(chan net.Conn, 4)
	for len(pool) < cap(pool) {
		pool <- nil
	}
	return func(path string) {
		link := <-pool
		if link == nil {
			link, _ = net.Dial("tcp", "127.0.0.1:9000")
		}
		fmt.Fprintf(link, "GET %s HTTP/1.1\r\nHost: backend\r\n\r\n", path)
		drain(http.ReadResponse(bufio.NewReader(link), nil))
		pool <- link
	}
}

func main() {
	get := func(path string) { drain(http.Get("http://127.0.0.1:9000" + path)) }
	if os.Args[1] == "sockets" {
		get = withOwnSockets()
	}
	go func() {
		for range time.Tick(50 * time.Millisecond) {
			get("/timer/0")
		}
	}()
	panic(http.ListenAndServe("127.0.0.1:8080", http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		number, _ := strconv.Atoi(request.URL.Path[len("/in/"):])
		for _, step := range "abc" {
			get(fmt.Sprintf("/%c/%d", step, number*7919%100003))
		}
	})))
}
