// After a line of input, spends three quarters of its CPU time in heavy and a quarter in light.
const fs = require('fs');

/** @returns {number} microseconds of CPU */
function used() {
    const { user, system } = process.cpuUsage();
    return user + system;
}

/** @param {number} microseconds */
function burn(microseconds) {
    let sum = 0;
    for (const end = used() + microseconds; used() < end;) {
        for (let turn = 0; turn < 100000; turn++) sum ^= turn;
    }
    return sum;
}

function heavy() {
    return burn(60000) + 1;
}

function light() {
    return burn(20000) + 1;
}

fs.writeSync(1, 'ready\n');
fs.readSync(0, Buffer.alloc(1));
for (let round = 0; round < 10; round++) {
    heavy();
    light();
}
