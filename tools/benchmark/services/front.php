<?php
$key = intval(substr($_SERVER['REQUEST_URI'], strlen('/in/'))) * 7919 % 100003;
foreach (['a', 'b', 'c'] as $step) {
    file_get_contents("http://127.0.0.1:9000/$step/$key");
}
echo 'ok';
