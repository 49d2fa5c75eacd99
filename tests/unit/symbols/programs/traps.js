// Stops for its tracer inside two JavaScript functions.
function inner() {
  process.kill(process.pid, 'SIGTRAP');
}

function outer() {
  inner();
}

outer();
