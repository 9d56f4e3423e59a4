Por la tarde mi hermano compra la bicicleta.
Hoy el panadero compra la lámpara negra.
El niño limpia el sombrero azul.
Hoy la mujer dibuja una taza verde.
El niño encuentra la taza blanca.
Mi hermano dibuja la silla.
Mi hermano repara la lámpara roja.
Por la mañana la niña vende una bicicleta azul.
Mi hermana repara la taza roja.
Por la tarde mi hermana vende una casa azul.
Hoy la mujer limpia una lámpara roja.
Hoy mi hermana dibuja la bicicleta blanca.
Por la tarde la niña limpia el barco negro.
El profesor dibuja un barco azul.
Hoy mi hermana repara la lámpara azul.
Por la mañana el profesor vende un coche azul.
El panadero compra un coche negro.
Por la tarde nuestro vecino limpia la lámpara roja.
Por la mañana la mujer encuentra una mesa roja.
Nuestro vecino dibuja el sombrero blanco.
Por la tarde nuestro vecino vende un barco.
Mi hermano limpia una silla blanca.
Por la mañana el profesor compra el coche negro.
Hoy mi hermano dibuja una silla negra.
Por la mañana mi hermana encuentra la silla blanca.
Por la mañana el niño dibuja una mesa verde.
La niña dibuja una bicicleta azul.
Nuestro vecino repara la silla azul.
El niño busca un barco.
Nuestro vecino dibuja una silla verde.
