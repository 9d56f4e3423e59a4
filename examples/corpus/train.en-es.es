Por la tarde la mujer busca una casa azul.
Hoy el panadero limpia un coche azul.
Hoy mi hermano encuentra el barco blanco.
El niño compra una bicicleta negra.
Por la mañana mi hermana busca una casa negra.
Por la tarde el panadero vende una bicicleta negra.
Hoy el niño repara la taza verde.
Por la tarde el niño limpia una casa negra.
Hoy el panadero busca el sombrero verde.
Por la tarde mi hermano limpia un barco.
Hoy nuestro vecino busca un coche azul.
Por la tarde nuestro vecino dibuja el sombrero verde.
Por la mañana mi hermano limpia un sombrero rojo.
Por la mañana mi hermana dibuja la silla.
Por la tarde el profesor dibuja un coche negro.
Por la mañana la niña compra un sombrero azul.
Hoy la niña limpia una bicicleta blanca.
Por la mañana el panadero repara una silla negra.
Por la tarde mi hermano encuentra una mesa verde.
Por la tarde el niño busca una lámpara azul.
Por la mañana el niño vende una bicicleta.
Por la tarde la mujer compra el sombrero verde.
Por la mañana mi hermano repara una casa.
Por la tarde el profesor busca una casa roja.
Hoy el niño vende el coche negro.
Por la mañana mi hermana repara el sombrero verde.
La mujer dibuja el barco verde.
Por la tarde el profesor encuentra la lámpara negra.
Por la mañana la mujer busca una casa roja.
La niña repara una silla negra.
Por la mañana la mujer compra la bicicleta.
Por la mañana la niña vende el sombrero.
Por la tarde el niño limpia una mesa negra.
Por la mañana el panadero busca una casa azul.
Hoy el panadero busca un coche rojo.
Por la tarde el panadero vende una silla roja.
Hoy mi hermano dibuja la bicicleta azul.
El niño repara un coche negro.
Por la tarde el panadero limpia la lámpara.
Por la tarde el profesor encuentra la silla roja.
Por la mañana la mujer dibuja la lámpara blanca.
Mi hermano vende el barco negro.
Por la tarde la mujer encuentra una casa blanca.
Por la mañana mi hermana compra una casa verde.
Por la tarde el profesor limpia el barco blanco.
Por la mañana nuestro vecino busca una mesa negra.
Por la tarde el profesor limpia una taza.
Por la mañana la mujer dibuja una mesa verde.
Por la tarde mi hermana repara la mesa blanca.
Por la tarde mi hermano compra un coche.
Hoy el panadero busca la bicicleta verde.
El panadero limpia el sombrero azul.
Por la mañana el panadero dibuja una lámpara verde.
Por la tarde la niña vende un barco azul.
Por la mañana nuestro vecino busca la bicicleta roja.
Por la tarde la niña busca la mesa negra.
Por la mañana el profesor encuentra la mesa roja.
Por la mañana mi hermana dibuja el sombrero azul.
El panadero busca la mesa azul.
Por la mañana mi hermana encuentra una silla azul.
El niño repara el coche negro.
Mi hermano limpia la mesa azul.
Por la tarde el niño compra un sombrero azul.
Por la tarde el niño dibuja una silla negra.
Hoy el panadero vende una taza blanca.
Por la mañana la mujer busca el coche.
La niña limpia el sombrero negro.
Hoy el panadero limpia el coche.
Por la tarde el niño dibuja una taza negra.
Mi hermano limpia la lámpara negra.
Nuestro vecino dibuja el sombrero verde.
El niño dibuja una casa azul.
Por la mañana mi hermana limpia la silla blanca.
El panadero busca la taza negra.
Por la mañana la mujer compra la bicicleta negra.
Mi hermano compra la casa roja.
Hoy el niño encuentra una casa verde.
Por la mañana la niña busca el sombrero.
Por la mañana la mujer compra un barco verde.
Hoy el niño limpia una mesa azul.
Por la mañana la mujer vende una lámpara verde.
Hoy mi hermana compra un barco negro.
Hoy mi hermana busca un sombrero rojo.
El niño encuentra una mesa.
Por la tarde la mujer busca un coche blanco.
La mujer encuentra el sombrero verde.
El panadero compra la silla negra.
Por la tarde el panadero dibuja un barco.
Por la tarde el panadero dibuja una casa negra.
El profesor compra la silla verde.
Por la tarde mi hermano encuentra la mesa roja.
Mi hermano busca una casa azul.
Mi hermano repara un coche blanco.
Mi hermana dibuja una mesa.
Por la mañana el panadero vende un coche blanco.
Por la mañana nuestro vecino compra un coche blanco.
Hoy la niña vende una bicicleta blanca.
Hoy mi hermano busca una casa negra.
Mi hermano repara un sombrero blanco.
Hoy mi hermano busca el barco negro.
Mi hermana busca una taza azul.
Hoy el panadero vende la silla blanca.
Hoy la niña repara una mesa.
Mi hermano dibuja la lámpara verde.
Por la mañana el panadero limpia el sombrero.
Por la mañana la mujer compra una bicicleta azul.
Por la mañana el profesor repara la bicicleta roja.
Por la mañana el profesor encuentra un barco azul.
Por la tarde el profesor compra el sombrero.
Por la mañana el panadero vende el barco negro.
Hoy el niño repara la bicicleta roja.
Por la tarde mi hermana vende la bicicleta.
Por la tarde el niño busca la casa roja.
Por la tarde el panadero vende la casa negra.
Por la tarde nuestro vecino encuentra una mesa verde.
Por la tarde la mujer repara la mesa blanca.
Por la tarde el niño repara una taza blanca.
Mi hermano encuentra una mesa blanca.
Hoy nuestro vecino busca una mesa verde.
Nuestro vecino vende la lámpara.
Por la tarde mi hermana vende una taza.
Por la tarde la niña busca una silla.
Hoy el panadero limpia el coche azul.
Hoy mi hermano compra la lámpara verde.
Hoy mi hermana repara el sombrero azul.
Por la mañana nuestro vecino busca la bicicleta verde.
Por la mañana mi hermana busca la bicicleta negra.
El panadero limpia el barco negro.
Por la mañana el profesor vende una taza azul.
Por la mañana mi hermano repara un sombrero.
Hoy el panadero limpia una lámpara blanca.
Mi hermana dibuja la mesa.
Por la tarde la mujer busca un coche.
Hoy mi hermano dibuja la casa roja.
Nuestro vecino vende una casa.
Hoy la niña vende un sombrero.
Nuestro vecino dibuja la silla blanca.
Por la tarde la mujer encuentra el barco verde.
Por la tarde la niña repara un coche rojo.
Por la mañana el profesor vende la lámpara verde.
Mi hermano encuentra la lámpara.
Por la tarde el panadero busca la casa azul.
La mujer vende la bicicleta.
Por la tarde el panadero limpia una taza blanca.
La mujer limpia la bicicleta.
Mi hermano compra un sombrero negro.
Por la tarde el profesor dibuja un coche azul.
La mujer compra la bicicleta.
Por la mañana el profesor repara una lámpara roja.
Mi hermano repara un sombrero negro.
Hoy mi hermano encuentra una lámpara azul.
Por la mañana la mujer encuentra el barco azul.
El niño dibuja la silla verde.
Por la tarde la niña busca un barco.
Por la tarde mi hermana busca una silla blanca.
Por la tarde la mujer repara una bicicleta blanca.
El profesor encuentra la taza negra.
Por la tarde mi hermana vende una silla azul.
Por la mañana mi hermano limpia un coche rojo.
Por la tarde el panadero compra el barco verde.
Por la mañana la niña repara una silla verde.
Por la mañana mi hermana busca la bicicleta verde.
Mi hermana encuentra la casa negra.
Mi hermana repara un sombrero.
Por la tarde mi hermano repara una taza roja.
La mujer vende la taza.
Nuestro vecino encuentra un barco.
Por la mañana la niña repara la casa.
Hoy el panadero repara el barco azul.
La niña busca la silla blanca.
Por la tarde mi hermana repara el coche rojo.
Hoy el niño repara una lámpara negra.
Hoy el panadero limpia el coche blanco.
Hoy nuestro vecino limpia una lámpara blanca.
Por la tarde mi hermano dibuja la casa azul.
Hoy el panadero busca una taza.
Por la mañana la mujer repara una lámpara blanca.
Por la tarde el profesor limpia la casa blanca.
Por la mañana el profesor limpia una casa negra.
Hoy mi hermana vende una mesa verde.
Por la mañana la mujer vende el sombrero verde.
Por la mañana nuestro vecino encuentra el sombrero rojo.
Hoy la mujer busca un coche blanco.
Por la tarde mi hermano compra la casa azul.
Por la tarde el profesor repara una taza blanca.
Por la mañana la niña repara una casa roja.
Hoy mi hermana vende la lámpara roja.
Nuestro vecino limpia la silla blanca.
El panadero vende la silla negra.
Hoy el niño vende una bicicleta azul.
Por la tarde el panadero busca un barco rojo.
Hoy el niño repara una mesa verde.
Por la mañana el panadero compra la casa roja.
Por la tarde el panadero busca una bicicleta azul.
Por la tarde nuestro vecino compra la taza verde.
Hoy el profesor dibuja una mesa negra.
Nuestro vecino vende una bicicleta verde.
Hoy el panadero busca una silla verde.
Hoy mi hermano encuentra una bicicleta verde.
Por la mañana mi hermano compra una silla verde.
Por la tarde nuestro vecino repara la casa blanca.
Por la tarde el profesor compra la bicicleta negra.
Por la mañana nuestro vecino encuentra una taza blanca.
La mujer encuentra el barco.
Por la mañana mi hermano compra la silla.
Por la mañana mi hermano busca la lámpara negra.
Hoy mi hermana encuentra la casa negra.
Hoy el panadero vende la casa.
Hoy mi hermana compra un sombrero blanco.
Por la tarde mi hermano compra la silla blanca.
Hoy el niño limpia la silla.
El niño limpia un coche rojo.
Hoy el panadero compra la silla azul.
El profesor compra una silla azul.
Por la tarde la niña dibuja la mesa blanca.
Hoy la niña busca una casa negra.
Por la mañana nuestro vecino limpia la taza blanca.
Por la tarde el niño encuentra la lámpara azul.
Nuestro vecino busca una bicicleta azul.
La niña busca un coche verde.
Por la mañana el profesor compra el barco.
Mi hermana encuentra una lámpara verde.
Por la mañana el niño limpia una taza roja.
Por la tarde mi hermana busca una lámpara verde.
El niño dibuja el sombrero negro.
Hoy el profesor repara la taza azul.
Hoy el profesor limpia el sombrero blanco.
Hoy el niño encuentra una casa.
Por la mañana mi hermano vende la bicicleta azul.
Por la mañana la mujer dibuja el coche rojo.
Por la mañana la niña busca la casa verde.
Hoy el niño repara un sombrero blanco.
La mujer compra la taza roja.
Por la tarde el panadero dibuja un coche rojo.
Por la tarde la niña busca una lámpara.
Por la tarde nuestro vecino repara una silla azul.
Hoy la niña vende la casa.
Por la mañana mi hermana vende la bicicleta verde.
Hoy nuestro vecino vende el coche azul.
El niño repara la mesa roja.
Por la tarde el niño compra una bicicleta.
Hoy la mujer vende una casa verde.
Hoy mi hermano dibuja la bicicleta.
Por la tarde el panadero encuentra el sombrero rojo.
Hoy el panadero encuentra un coche azul.
Hoy la mujer encuentra una silla blanca.
Hoy el niño limpia una taza verde.
Mi hermana encuentra una taza azul.
Mi hermana compra un barco azul.
Por la mañana la niña busca una silla.
Por la mañana nuestro vecino compra el barco blanco.
Por la mañana la mujer compra la silla roja.
Hoy mi hermano limpia una taza azul.
Hoy el niño repara la casa blanca.
La mujer dibuja el barco blanco.
Hoy el niño compra un coche verde.
Por la mañana nuestro vecino repara una silla azul.
Por la tarde la mujer encuentra la silla azul.
Por la mañana el niño compra una bicicleta roja.
Nuestro vecino dibuja la taza.
Por la tarde mi hermana vende la silla verde.
Hoy el niño vende el coche blanco.
El panadero encuentra una casa verde.
Por la tarde la mujer limpia un sombrero verde.
Por la tarde el panadero dibuja un barco rojo.
El niño limpia un coche blanco.
Por la mañana la niña dibuja una bicicleta roja.
Por la mañana la niña compra la casa azul.
Por la tarde el niño dibuja una lámpara negra.
Mi hermana encuentra el sombrero blanco.
Por la mañana la niña busca la silla.
Hoy el panadero vende la silla.
Hoy la mujer vende la casa.
La mujer vende la bicicleta verde.
Por la tarde mi hermana compra la mesa roja.
Hoy mi hermana busca la taza azul.
Hoy mi hermana compra el coche rojo.
Por la tarde mi hermano compra la taza roja.
Por la mañana mi hermano dibuja el sombrero blanco.
Por la tarde la niña encuentra un barco azul.
Hoy la mujer encuentra la mesa azul.
Mi hermana busca un coche blanco.
Por la mañana el niño encuentra la lámpara verde.
Hoy mi hermana vende la taza roja.
Por la tarde la niña busca la lámpara negra.
Nuestro vecino busca una silla roja.
Hoy mi hermana dibuja la mesa azul.
Por la mañana el profesor compra la casa.
Hoy el profesor repara la taza negra.
Hoy mi hermana compra un sombrero.
El niño busca un coche azul.
Por la tarde la mujer vende la taza.
Hoy la niña busca una mesa roja.
Por la tarde la mujer dibuja un barco verde.
El profesor busca el barco rojo.
Por la tarde mi hermano vende una lámpara negra.
Por la mañana el profesor busca el coche azul.
La mujer encuentra un sombrero azul.
Nuestro vecino limpia una silla blanca.
La niña limpia la taza blanca.
Hoy la niña vende la casa negra.
Por la mañana el niño busca un sombrero.
Hoy el panadero repara la bicicleta blanca.
Hoy el panadero vende una lámpara roja.
Por la mañana el panadero repara el barco verde.
Por la mañana el niño repara una lámpara azul.
Por la tarde el profesor encuentra una casa roja.
Hoy la niña busca un barco azul.
Por la tarde el profesor busca la mesa negra.
El profesor compra la lámpara azul.
Por la mañana nuestro vecino busca una taza negra.
Por la mañana mi hermana limpia la bicicleta blanca.
Nuestro vecino busca una silla verde.
Por la tarde nuestro vecino repara el coche verde.
El panadero vende el sombrero azul.
Hoy nuestro vecino dibuja una silla.
Por la mañana mi hermano busca la taza azul.
Por la tarde nuestro vecino repara la bicicleta azul.
El profesor repara una casa negra.
Mi hermana compra una silla roja.
Por la tarde la niña compra una taza blanca.
El profesor compra una casa.
Por la tarde mi hermana dibuja una bicicleta.
Mi hermano limpia la casa roja.
Por la mañana la mujer busca la bicicleta verde.
Por la mañana el profesor limpia un coche azul.
Hoy mi hermana limpia un barco azul.
Por la mañana el panadero repara una silla blanca.
Por la mañana la niña busca el barco blanco.
Por la mañana la niña busca una casa blanca.
Por la mañana la mujer busca una bicicleta azul.
Hoy la mujer compra la taza negra.
Hoy mi hermana vende un coche.
Por la mañana el profesor compra un coche rojo.
La mujer limpia un coche azul.
Por la mañana la niña vende una taza verde.
Por la mañana la mujer compra una taza roja.
Por la tarde nuestro vecino dibuja el barco negro.
Mi hermano dibuja el barco verde.
La niña repara la silla blanca.
Por la tarde el profesor encuentra la casa verde.
Mi hermano encuentra la casa blanca.
Hoy nuestro vecino repara la casa azul.
El niño repara el sombrero blanco.
Por la mañana el niño dibuja la lámpara roja.
La mujer repara la silla blanca.
Por la mañana mi hermano repara una lámpara verde.
Hoy el panadero busca la casa negra.
Por la tarde mi hermano busca una casa negra.
Por la tarde mi hermana dibuja una casa blanca.
El profesor repara una taza blanca.
La niña limpia un coche blanco.
Por la tarde el panadero compra el sombrero verde.
Por la tarde el panadero compra el sombrero azul.
Por la mañana la niña repara el barco rojo.
Por la tarde el profesor vende un sombrero verde.
Por la tarde nuestro vecino limpia una mesa azul.
Por la tarde mi hermano limpia un coche negro.
Por la tarde nuestro vecino busca una lámpara azul.
Por la mañana el panadero busca la mesa negra.
La mujer compra un barco negro.
La niña vende el barco verde.
Por la mañana mi hermano vende la bicicleta roja.
Por la mañana nuestro vecino encuentra la casa roja.
Por la tarde el niño busca una mesa.
Por la tarde la niña vende la mesa azul.
La mujer busca una taza azul.
Por la tarde mi hermana busca una bicicleta negra.
Por la mañana mi hermana encuentra una taza azul.
Por la tarde el panadero encuentra la casa.
Mi hermano compra una bicicleta.
Hoy el panadero vende un coche.
Mi hermana vende un coche.
El panadero encuentra la bicicleta.
Por la mañana nuestro vecino encuentra una casa azul.
Por la mañana la mujer limpia la taza azul.
Hoy mi hermana compra una lámpara negra.
Por la tarde el panadero repara una bicicleta blanca.
Hoy la mujer repara una bicicleta azul.
Por la mañana mi hermana repara la bicicleta blanca.
Por la tarde el niño dibuja el barco blanco.
Por la tarde el panadero encuentra el barco blanco.
Por la tarde la mujer busca una lámpara.
La niña limpia la mesa negra.
La mujer compra la lámpara azul.
Hoy nuestro vecino limpia la silla roja.
Mi hermano compra el sombrero negro.
Hoy mi hermana busca una silla.
Por la mañana el niño dibuja una bicicleta.
Por la tarde nuestro vecino limpia la lámpara blanca.
Por la tarde la mujer repara una silla negra.
Por la mañana la niña dibuja el sombrero azul.
Por la tarde el niño limpia la lámpara azul.
Hoy mi hermana vende una bicicleta.
Por la mañana la mujer busca una casa.
Por la tarde el profesor vende el sombrero rojo.
Por la tarde la mujer limpia la taza.
Por la mañana el profesor compra una bicicleta.
Por la tarde mi hermana repara la taza.
Hoy la mujer encuentra un barco verde.
La mujer limpia el sombrero azul.
Hoy la niña encuentra la taza blanca.
La mujer dibuja la lámpara roja.
Hoy la niña dibuja la mesa azul.
La niña limpia la casa blanca.
Por la mañana mi hermana vende la casa negra.
Por la tarde mi hermana vende el coche rojo.
Por la mañana el panadero busca un barco rojo.
Por la mañana nuestro vecino encuentra una taza azul.
Por la tarde la mujer limpia la silla blanca.
Hoy el niño compra una bicicleta azul.
Hoy el niño repara la mesa negra.
Por la tarde nuestro vecino compra la bicicleta blanca.
Hoy mi hermana vende el sombrero blanco.
Hoy mi hermano busca una bicicleta roja.
Nuestro vecino limpia un barco azul.
Por la mañana mi hermana dibuja la lámpara azul.
Por la mañana el profesor repara la lámpara negra.
Hoy la niña compra la mesa.
Hoy el niño vende el barco negro.
Por la tarde mi hermana dibuja la mesa verde.
Nuestro vecino busca una bicicleta negra.
Por la tarde el panadero encuentra una mesa negra.
Por la mañana el profesor dibuja la bicicleta roja.
Hoy el panadero dibuja un barco blanco.
El niño limpia el coche.
Hoy el profesor encuentra un sombrero.
Por la tarde el niño dibuja una silla roja.
Por la tarde mi hermano limpia una casa verde.
Por la tarde el panadero limpia una casa verde.
Hoy mi hermana compra la bicicleta blanca.
Nuestro vecino busca una taza azul.
Por la mañana la niña compra una mesa.
Hoy la mujer busca la casa blanca.
Mi hermana encuentra una lámpara negra.
Por la mañana la niña compra la lámpara.
El panadero limpia el barco verde.
La mujer vende una lámpara blanca.
El profesor busca una lámpara roja.
Hoy el niño dibuja el barco verde.
Por la mañana mi hermana dibuja la bicicleta azul.
Hoy nuestro vecino vende el barco rojo.
Por la mañana el niño busca el sombrero blanco.
Hoy el panadero repara la taza.
Por la mañana mi hermana dibuja la silla verde.
Mi hermana repara la casa azul.
Mi hermano busca un coche blanco.
Hoy nuestro vecino busca una silla negra.
Por la tarde la mujer dibuja una taza roja.
El panadero dibuja la bicicleta blanca.
